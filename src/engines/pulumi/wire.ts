import type { JsonObject, JsonValue } from "@bufbuild/protobuf";
import {
  isList,
  isUnknown,
  isValues,
  mapValues,
  type Path,
  UNKNOWN,
  type Value,
  type Values,
} from "../../schema/values.ts";

const UNKNOWN_TEXT = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
/** The engine has a stand-in for an unknown of each kind: string, boolean, number, list, asset, archive, object. */
const UNKNOWNS = new Set([
  UNKNOWN_TEXT,
  "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
  "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
  "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
  "030794c1-ac77-496b-92df-f27374a8bd58",
  "e48ece36-62e2-4504-bad9-02848725956a",
  "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
]);
const SIGNATURE = "4dabf18193072939515e22adb298388d";
const SECRET = "1b47061264138c4ac30d75fd1eb44270";

/** A property bag under Pulumi's names, with its secrets unwrapped and their places noted. */
export interface Bag {
  readonly values: Values;
  readonly secrets: readonly Path[];
}

export function unpack(struct: JsonObject | undefined): Bag {
  const secrets: Path[] = [];
  const open = (json: JsonValue, path: Path): Value => {
    if (typeof json === "string") return UNKNOWNS.has(json) ? UNKNOWN : json;
    if (json === null || typeof json !== "object") return json;
    if (Array.isArray(json)) return json.map((item, index) => open(item, [...path, index]));
    if (json[SIGNATURE] !== SECRET) return mapValues(json, (item, key) => open(item, [...path, key]));
    secrets.push(path);
    return open(json.value ?? null, path);
  };
  return { values: mapValues(struct ?? {}, (item, key) => open(item, [key])), secrets };
}

export function pack({ values, secrets }: Bag): JsonObject {
  return mapValues(values, (item, key) => seal(item, below(secrets, key)));
}

function below(paths: readonly Path[], step: string | number): readonly Path[] {
  return paths.length === 0 ? paths : paths.filter(([first]) => first === step).map((path) => path.slice(1));
}

function seal(value: Value, secrets: readonly Path[]): JsonValue {
  if (secrets.some((path) => path.length === 0)) return { [SIGNATURE]: SECRET, value: seal(value, []) };
  if (isUnknown(value)) return UNKNOWN_TEXT;
  if (isList(value)) return value.map((item, index) => seal(item, below(secrets, index)));
  return isValues(value) ? pack({ values: value, secrets }) : value;
}
