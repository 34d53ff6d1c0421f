import * as pulumi from "@pulumi/pulumi";
import { placePlugin, pluginPath, pluginsFolder } from "../plugin-cache.ts";
import type { FunctionRow, ResourceRow, SdkTable } from "./table.ts";

/** The SDK as programs run it. Its types are in the declarations that `typings.ts` writes. */

type Exports = Record<string, unknown>;
type Options = pulumi.CustomResourceOptions;
type Aliases = NonNullable<Options["aliases"]>;
type ResourceClass = new (name: string, args?: pulumi.Inputs, opts?: Options) => pulumi.CustomResource;
type ProviderClass = new (name: string, args?: pulumi.Inputs, opts?: pulumi.ResourceOptions) => pulumi.ProviderResource;

/** What one run of a program has done so far. An inline program may run many times in one process. */
interface Run {
  fallback?: pulumi.ProviderResource | null;
}

class Sdk {
  readonly Provider: ProviderClass;
  readonly #runs = new WeakMap<object, Run>();

  constructor(
    readonly table: SdkTable,
    private readonly executable: () => string,
  ) {
    this.Provider = providerClass(this);
  }

  installPlugin(pulumiHome = process.env.PULUMI_HOME): string {
    const path = pluginPath(pluginsFolder(pulumiHome), this.table.name, this.table.version);
    placePlugin(this.executable(), path);
    return path;
  }

  /** The engine starts the plugin when it hears of the first resource, so it is put in place just before. */
  begin(): Run {
    const key = pulumi.runtime.getStackResource() ?? this;
    const known = this.#runs.get(key);
    if (known) return known;
    const run: Run = {};
    this.#runs.set(key, run);
    try {
      this.installPlugin();
    } catch (error) {
      pulumi.log.warn(`The ${this.table.name} plugin could not be put in Pulumi's cache: ${error}`);
    }
    return run;
  }

  options<O extends Options | pulumi.InvokeOptions>(token: string, opts: O): O {
    const run = this.begin();
    const chosen = opts.provider ?? opts.parent?.getProvider(token);
    if (!chosen && run.fallback === undefined) run.fallback = this.#formerConfiguration();
    const provider = !chosen && run.fallback ? { provider: run.fallback } : {};
    return { version: this.table.version, ...opts, ...provider };
  }

  /** A default provider gets only the keys of its own package, so those of the replaced one need an explicit provider. */
  #formerConfiguration(): pulumi.ProviderResource | null {
    const { name, replaces } = this.table;
    const config = Object.entries(pulumi.runtime.allConfig());
    const of = (pkg: string): [string, string][] =>
      config.filter(([key]) => key.startsWith(`${pkg}:`)).map(([key, value]) => [key.slice(pkg.length + 1), value]);
    const former = replaces && of(name).length === 0 ? of(replaces) : [];
    if (former.length === 0) return null;
    return new this.Provider(
      // Older engines replace a resource that changes its provider, unless both have a default provider's name.
      `default_${replaces}_config`,
      // The program cannot see which keys were set as secrets.
      Object.fromEntries(former.map(([key, text]) => [key, pulumi.secret(text)])),
    );
  }
}

const isOfType = (token: string) => (value: { __pulumiType?: string } | null | undefined) =>
  value?.__pulumiType === token;

function markSecrets(props: pulumi.Inputs, names: readonly string[]): pulumi.Inputs {
  for (const name of names) if (props[name] != null) props[name] = pulumi.secret(props[name]);
  return props;
}

const blank = (names: readonly string[]): pulumi.Inputs => Object.fromEntries(names.map((name) => [name, undefined]));

function providerClass(sdk: Sdk): ProviderClass {
  const { name: pkg, version, replaces, provider: row } = sdk.table;
  // Older engines replace every resource of an explicit provider that has no alias to the one before.
  const former = replaces ? [`pulumi:providers:${replaces}`] : [];
  const asText = (value: unknown): unknown => (typeof value === "string" ? value : JSON.stringify(value));
  return class Provider extends pulumi.ProviderResource {
    static readonly __pulumiType = pkg;
    static override readonly isInstance = isOfType(
      `pulumi:providers:${pkg}`,
    ) as typeof pulumi.ProviderResource.isInstance;

    constructor(name: string, args: pulumi.Inputs = {}, opts: pulumi.ResourceOptions = {}) {
      sdk.begin();
      const props = { ...blank(row.inputs), ...args };
      for (const key of row.json) if (props[key] != null) props[key] = pulumi.output(props[key]).apply(asText);
      super(pkg, name, markSecrets(props, row.secrets), { version, ...opts, aliases: aliasesOf(former, name, opts) });
    }
  };
}

function resourceClass(sdk: Sdk, row: ResourceRow): ResourceClass {
  const { token } = row;
  const Resource = class extends pulumi.CustomResource {
    static readonly __pulumiType = token;
    static override readonly isInstance = isOfType(token) as typeof pulumi.CustomResource.isInstance;

    static get(
      name: string,
      id: pulumi.Input<pulumi.ID>,
      state?: pulumi.Inputs,
      opts?: Options,
    ): pulumi.CustomResource {
      return new Resource(name, state, { ...opts, id });
    }

    constructor(name: string, args: pulumi.Inputs = {}, opts: Options = {}) {
      const props = { ...blank(row.properties), ...args };
      const dropped = row.lenient ? Object.keys(args).filter((key) => !row.properties.includes(key)) : [];
      for (const key of dropped) delete props[key];
      const options = {
        ...sdk.options(token, opts),
        aliases: aliasesOf(row.aliases, name, opts),
        additionalSecretOutputs: [...(opts.additionalSecretOutputs ?? []), ...row.secrets],
      };
      // Pulumi takes four stack traces for each property, for its report of leaked promises. They were most of the
      // time of a preview. It lifts this limit itself for the one that locates the resource in the program.
      const limit = Error.stackTraceLimit;
      if (!process.env.PULUMI_DEBUG_PROMISE_LEAKS) Error.stackTraceLimit = 0;
      try {
        super(token, name, markSecrets(props, row.secrets), options);
      } catch (error) {
        Error.stackTraceLimit = limit;
        if (error instanceof Error) Error.captureStackTrace(error);
        throw error;
      }
      Error.stackTraceLimit = limit;
      const ignored = dropped.filter((key) => args[key] !== undefined);
      if (ignored.length > 0) pulumi.log.warn(`There is no property ${ignored.join(", ")}, so it is ignored.`, this);
    }
  };
  return Object.defineProperty(Resource, "name", { value: token.split(":")[2] });
}

/** The program's own aliases stand for the resource under its former tokens too. */
function aliasesOf(tokens: readonly string[], name: string, { aliases = [], parent }: Options): Aliases {
  const own = aliases.filter(
    (alias) => typeof alias === "object" && !pulumi.Output.isInstance(alias) && !("then" in alias || "type" in alias),
  );
  // A URN costs Pulumi a third of what an alias by parts does, and without a parent it is known at once.
  const urn = (type: string): string => `urn:pulumi:${pulumi.getStack()}::${pulumi.getProject()}::${type}::${name}`;
  return [
    ...aliases,
    ...tokens.map((type) => (parent ? { type } : urn(type))),
    ...own.flatMap((alias) => tokens.map((type) => ({ ...(alias as pulumi.Alias), type }))),
  ];
}

type Invoke = (token: string, args: pulumi.Inputs, opts: pulumi.InvokeOptions) => unknown;

function functionOf(sdk: Sdk, { token, bare }: FunctionRow, invoke: Invoke): unknown {
  const call = (args: pulumi.Inputs = {}, opts: pulumi.InvokeOptions = {}): unknown =>
    invoke(token, args, sdk.options(token, opts));
  return bare ? (opts?: pulumi.InvokeOptions) => call({}, opts) : call;
}

function put(exports: Exports, path: string, value: unknown): void {
  const [first = "", ...rest] = path.split(".");
  if (rest.length === 0) exports[first] = value;
  else {
    exports[first] ??= {};
    put(exports[first] as Exports, rest.join("."), value);
  }
}

/** Lets Pulumi turn references to our resources back into objects, as components and transforms need. */
function registerClasses({ table: { name, version }, Provider }: Sdk, classes: Map<string, ResourceClass>): void {
  const construct = (resource: string, type: string, urn: string): pulumi.Resource => {
    const Class = classes.get(type);
    if (!Class) throw new Error(`${name} ${version} has no ${type}.`);
    return new Class(resource, {}, { urn });
  };
  for (const module of new Set([...classes.keys()].map((token) => token.split(":")[1] ?? ""))) {
    pulumi.runtime.registerResourceModule(name, module, { version, construct });
  }
  pulumi.runtime.registerResourcePackage(name, {
    version,
    constructProvider: (resource, _type, urn) => new Provider(resource, {}, { urn }),
  });
}

/** The SDK's exports. `executable` gives the plugin that ships beside it. */
export function createSdk(table: SdkTable, executable: () => string): Exports {
  const sdk = new Sdk(table, executable);
  const exports: Exports = {
    Provider: sdk.Provider,
    installPlugin: (home?: string) => sdk.installPlugin(home),
    types: {},
  };
  const classes = new Map(table.resources.map((row) => [row.token, resourceClass(sdk, row)]));
  for (const { token, paths } of table.resources) for (const path of paths) put(exports, path, classes.get(token));
  for (const row of table.functions) {
    for (const path of row.paths) {
      put(exports, path, functionOf(sdk, row, pulumi.runtime.invoke));
      put(exports, `${path}Output`, functionOf(sdk, row, pulumi.runtime.invokeOutput));
    }
  }
  registerClasses(sdk, classes);
  return exports;
}
