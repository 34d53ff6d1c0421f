import { type Declaration, LONG_PREFIX, namesOf } from "../../objects/family.ts";
import { type Member, type PulumiPackage, pascalCase } from "../../schema/pulumi.ts";
import { bridgeToken, type Kind, type Name, stem, v7IdName, v7Name, v8IdName, v8Name } from "./tokens.ts";

interface Catalogs {
  readonly version: string;
  readonly resources: readonly Declaration[];
  readonly dataSources: readonly Declaration[];
}

const VM2 = `${LONG_PREFIX}vm2`;

const NO_HISTORY = { aliases: [], twins: [], predecessors: [], formerNames: [] } as const;
const PROVIDER = { bridged: true, idNames: [] } as const;

/** The types of one kind that Pulumi is offered, and how they are related. */
class Types {
  readonly all: readonly string[];
  readonly #declared: ReadonlyMap<string, Declaration>;

  constructor(
    declarations: readonly Declaration[],
    readonly kind: Kind,
  ) {
    // Telmate's types serve Terraform states alone, and its `proxmox_pool` would take the name of bpg's.
    const offered = declarations.filter(({ shape }) => shape !== "telmate");
    this.#declared = new Map(offered.flatMap((each) => namesOf(each).map((name) => [name, each])));
    this.all = [...this.#declared.keys()];
  }

  /** The type under each prefix that it has. */
  spellings(type: string): string[] {
    const declared = this.#declared.get(type);
    return declared ? namesOf(declared) : [];
  }

  predecessors(type: string): readonly string[] {
    return this.#declared.get(type)?.movesFrom ?? [];
  }

  isBpg(type: string): boolean {
    return this.#declared.get(type)?.shape === "bpg";
  }

  /** The bridge's names for a type. Its `Vm` is bpg's experimental one, whose name our own VM has taken. */
  bridgeNames(type: string): { name: Name; idName?: string; release: number }[] {
    const v8 = [type, ...(type === VM2 ? ["proxmox_vm"] : [])].map((each) => ({
      name: v8Name(each, this.kind),
      idName: v8IdName(each),
      release: 8,
    }));
    return type.startsWith(LONG_PREFIX)
      ? [...v8, { name: v7Name(type, this.kind), idName: v7IdName(type), release: 7 }]
      : v8;
  }

  /** Version 8's name in our package. Pulumi allows no module `pool` beside a resource `Pool`, so that one is `pools`. */
  legacyName(type: string): Name {
    const name = v8Name(type, this.kind);
    const clashes = this.kind === "resource" && this.all.some((each) => this.isBpg(each) && stem(each) === name.module);
    return clashes ? { ...name, module: `${name.module}s` } : name;
  }

  /** `SdnZoneVlan`. Of a type's two names, the short one has it. A native type that is called like a module goes into it. */
  plainName(type: string): Name | undefined {
    const declared = this.#declared.get(type);
    if (declared?.bridgeNamesOnly || declared?.twin === type) return undefined;
    const isModule = (each: string): boolean => this.isBpg(each) && v8Name(each, this.kind).module === stem(type);
    const module = this.kind === "resource" && !this.isBpg(type) && this.all.some(isModule) ? stem(type) : "index";
    return { module, member: (this.kind === "function" ? "get" : "") + pascalCase(stem(type)) };
  }
}

function membersOf(
  catalogs: Catalogs,
  list: (types: Types) => Member[],
): Pick<PulumiPackage, "resources" | "functions"> {
  return {
    resources: list(new Types(catalogs.resources, "resource")),
    functions: list(new Types(catalogs.dataSources, "function")),
  };
}

/** The tokens of versions 7 and 8. At most one version's are listed: Pulumi refuses two that differ only in letter case. */
function bridgeMembers(types: Types, listed?: number): Member[] {
  const all = types.all
    .filter((type) => types.isBpg(type))
    .flatMap((type) =>
      types.bridgeNames(type).map(
        ({ name, idName = "resourceId", release }): Member => ({
          ...NO_HISTORY,
          token: bridgeToken(name),
          type,
          bridged: true,
          idNames: [idName],
          twins: types.spellings(type),
          unlisted: release !== listed,
        }),
      ),
    );
  // Where both versions have one token, the listed member comes last and stays.
  const ordered = all.sort((a, b) => Number(b.unlisted) - Number(a.unlisted));
  return [...new Map(ordered.map((member) => [member.token, member])).values()];
}

/** The package that stands in for the bridged one. */
export function bridgePackage(catalogs: Catalogs, version: string): PulumiPackage {
  const members = membersOf(catalogs, (types) => bridgeMembers(types, Number.parseInt(version, 10) < 8 ? 7 : 8));
  return { name: "proxmoxve", version, moduleFormat: "(.*)(?:/[^/]*)", provider: PROVIDER, ...members };
}

/** Drover's own package: every type under its plain name, and bpg's under the bridge's names too. */
export function droverPackage(catalogs: Catalogs): PulumiPackage {
  const members = membersOf(catalogs, (types) => {
    const named = new Map<string, Member>();
    const claim = (name: Name, member: Member): void => {
      const holder = named.get(place(name))?.type ?? member.type;
      if (holder !== member.type) throw new TypeError(`${holder} and ${member.type} are both ${member.token}.`);
      named.set(place(name), member);
    };
    for (const type of types.all) {
      const name = types.plainName(type);
      if (name) claim(name, droverMember(types, type, name, false));
    }
    for (const type of types.all.filter((each) => types.isBpg(each))) {
      const [name, own] = [v8Name(type, types.kind), types.legacyName(type)];
      const formerNames = name.module === own.module ? [] : [`${name.module}:${name.member}`];
      claim(name, { ...droverMember(types, type, own, true), formerNames });
    }
    addV7Names(types, named);
    // A resource that leaves the program in the run that moves its provider is deleted under its old token.
    return [...named.values(), ...bridgeMembers(types)];
  });
  return { name: "drover", version: catalogs.version, replaces: "proxmoxve", provider: PROVIDER, ...members };
}

/** Where an SDK exports a name. */
const place = ({ module, member }: Name): string => `${module.toLowerCase()}:${member}`;

const droverToken = ({ module, member }: Name): string => `drover:${module}:${member}`;

function droverMember(types: Types, type: string, name: Name, bridged: boolean): Member {
  const [token, twins] = [droverToken(name), types.spellings(type)];
  const predecessors = types.predecessors(type);
  const aliases = [...twins, ...predecessors]
    .filter((each) => types.kind === "resource" && types.isBpg(each))
    .flatMap((each) => [
      ...types.bridgeNames(each).map((former) => bridgeToken(former.name)),
      ...[types.legacyName(each), types.plainName(each)].flatMap((own) => (own ? [droverToken(own)] : [])),
    ]);
  return {
    token,
    type,
    bridged,
    idNames: [bridged ? v8IdName(type) : "resourceId"],
    aliases: [...new Set(aliases)].filter((alias) => alias !== token),
    twins,
    predecessors,
    formerNames: [],
  };
}

/** A version 7 name goes to the class that version 8 has for the type, or to a twin that already has that name. */
function addV7Names(types: Types, named: Map<string, Member>): void {
  for (const type of types.all.filter((each) => each.startsWith(LONG_PREFIX))) {
    const name = v7Name(type, types.kind);
    const key = named.has(place(name)) ? place(name) : place(v8Name(type, types.kind));
    const member = named.get(key);
    if (!member?.twins.includes(type)) continue;
    const idName = v7IdName(type);
    named.set(key, {
      ...member,
      bridged: true,
      idNames: idName ? [...member.idNames, idName] : member.idNames,
      formerNames: [...member.formerNames, `${name.module}:${name.member}`],
    });
  }
}
