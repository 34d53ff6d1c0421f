import type { JsonObject } from "@bufbuild/protobuf";
import { Problem } from "../../schema/diagnostics.ts";
import {
  flagAt,
  isValues,
  type KnownValue,
  type KnownValues,
  numberAt,
  textAt,
  textIfKnown,
  unknownAsNull,
  type Values,
  valueAt,
} from "../../schema/values.ts";
import type { Plugin, Target } from "./plugin.ts";
import type { Report } from "./report.ts";
import { withSecrets } from "./secrets.ts";
import { resourceShape, type Shape } from "./shape.ts";
import { toOutputs, toState } from "./translate.ts";
import { type Bag, pack } from "./wire.ts";

/** The one reserved output. Pulumi shows no property whose name starts with two underscores. */
export const RESERVED = "__drover";

/** What a stack holds for a resource, in the runtime's terms. */
export interface Stored<S = KnownValues> {
  readonly state: S;
  readonly private: Values;
  /** Its creation failed part way. The engine's own note of that does not survive a refresh. */
  readonly unfinished?: boolean;
}

export interface Restored extends Stored {
  /** It was stored by another type, and has yet to be read as this one. */
  readonly moved: boolean;
  /** The outputs in the stack must be written anew, even if nothing is to change on the server. */
  readonly outdated: boolean;
}

export function store({ member, type, shape }: Target, stored: Stored<Values>, sources: readonly Bag[]): JsonObject {
  const { values, secrets } = withSecrets(shape, toOutputs(shape, stored.state), sources);
  const note = JSON.stringify({
    type: member.type,
    version: type.version ?? 0,
    private: unknownAsNull(stored.private),
    unfinished: stored.unfinished || undefined,
  });
  // Private data may repeat any input, a write-only one too.
  const secret = secrets.length > 0 || sources.some((bag) => bag.secrets.length > 0);
  return pack({ values: { ...values, [RESERVED]: note }, secrets: secret ? [...secrets, [RESERVED]] : secrets });
}

/** Opens outputs that this type wrote, or another that it is an alias of, or the bridge. */
export async function restore(
  plugin: Plugin,
  target: Target,
  id: string,
  outputs: Values,
  report: Report,
): Promise<Restored> {
  const { runtime } = plugin;
  const { member, type } = target;
  const note = parse(outputs, RESERVED);
  const writer = textAt(note, "type") ?? (await likeliestWriter(plugin, target, outputs));
  const moved = writer !== member.type && !member.twins.includes(writer);
  const source = moved ? await runtime.resource(writer) : type;
  const version = numberAt(note, "version") ?? Number(textAt(parse(outputs, "__meta"), "schema_version") ?? 0);
  const state = unknownAsNull({ id, ...toState(moved ? resourceShape(source, member) : target.shape, outputs) });
  const held = valueAt(note, "private");
  const call = { private: isValues(held) ? held : {} };

  let outcome = await runtime.upgrade(moved ? writer : member.type, state, version);
  if (moved && outcome.state) {
    outcome = await runtime.move(
      member.type,
      { type: writer, version: source.version ?? 0, state: outcome.state },
      call,
    );
  }
  if (outcome.diagnostics.length > 0) await report.settle(outcome.diagnostics);
  return {
    state: outcome.state ?? {},
    private: moved ? outcome.private : call.private,
    unfinished: flagAt(note, "unfinished"),
    moved,
    outdated: moved || (note !== null && (version !== (type.version ?? 0) || isRespelled(target.shape, outputs))),
  };
}

/** Whether another class of the same type wrote these outputs, under other names. */
function isRespelled(shape: Shape, outputs: Values): boolean {
  const stranger = (name: string): boolean => !shape.byName.has(name) && name !== "id" && name !== RESERVED;
  return Object.keys(outputs).some(stranger);
}

function parse(outputs: Values, name: string): KnownValue {
  try {
    return JSON.parse(textIfKnown(outputs, name) ?? "null");
  } catch {
    throw new Problem(
      `The output ${name} in the stack is not JSON`,
      "Undo the edit to it, or import the resource anew.",
    );
  }
}

/** The bridge does not say which type wrote a state. It is the one that knows the most of its properties. */
async function likeliestWriter({ runtime }: Plugin, { member }: Target, outputs: Values): Promise<string> {
  const fits = await Promise.all(
    member.predecessors.map(async (name) => {
      const shape = resourceShape(await runtime.resource(name), member);
      const known = Object.keys(toState(shape, outputs)).length;
      return { name, known, size: shape.properties.length };
    }),
  );
  return fits.sort((a, b) => b.known - a.known || a.size - b.size)[0]?.name ?? member.type;
}

/** Pulumi's ID. Programs written for the bridge expect the `id` attribute there. */
export function idOf({ member, type }: Target, state: KnownValues): string {
  const attribute = String(textAt(state, "id") ?? numberAt(state, "id") ?? "");
  const identity = (type.identity ?? []).map((name) => state[name] ?? "").join("/");
  return (member.bridged && attribute) || type.id?.(state) || attribute || identity || member.type;
}
