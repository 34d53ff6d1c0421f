// A type's attributes as tables. Whatever repeats is described once: numbered slots, equal blocks, and nearly equal ones.
import { type Attribute, type Attributes, nestedAttributes } from "../../src/schema/attributes.ts";
import { meaningOf, typeOf } from "./facts.ts";
import { anchorOf, code, series, table, tableRow } from "./markdown.ts";

const HEAD = ["Name", "Type", "Meaning"];
/** Fewer numbered names than this, such as `server1` and `server2`, are no row of slots. */
const SLOTS_FROM = 3;
/** A block that has this many rows of another, and most of its own among them, lists only what differs. */
const SHARED_FROM = 8;

/** One attribute, or a run of numbered ones that are alike. */
interface Field {
  readonly label: string;
  readonly step: string;
  readonly attribute: Attribute;
}

interface Section {
  readonly title: string;
  /** By label. */
  readonly rows: Map<string, string>;
}

/** Equal for two attributes that would be described in the same words. */
function likeness(attribute: Attribute): string {
  const inner = fieldsOf(nestedAttributes(attribute.type) ?? {}).map((each) => each.label + likeness(each.attribute));
  return [typeOf(attribute), attribute.output, meaningOf(attribute, false), ...inner].join("\n");
}

function fieldsOf(attributes: Attributes): Field[] {
  const stemOf = (name: string): string => name.replace(/\d+$/, "");
  const unnumbered = (attribute: Attribute): string => likeness(attribute).replace(/\d+/g, "");
  const runs: { names: string[]; first: string; attribute: Attribute }[] = [];
  for (const [name, attribute] of Object.entries(attributes)) {
    const numbered = Object.keys(attributes).filter(
      (other) => other !== stemOf(name) && stemOf(other) === stemOf(name),
    );
    const run = runs.find(
      ({ first, attribute: other }) =>
        first === attribute.like ||
        (numbered.length >= SLOTS_FROM &&
          [name, first].every((each) => numbered.includes(each)) &&
          !attribute.like &&
          unnumbered(other) === unnumbered(attribute)),
    );
    if (run) run.names.push(name);
    else runs.push({ names: [name], first: name, attribute });
  }
  return runs.map(({ names, first, attribute }) =>
    names.length === 1
      ? { label: code(first), step: first, attribute }
      : { label: `${code(first)} to ${code(names.at(-1) ?? first)}`, step: `${stemOf(first)}N`, attribute },
  );
}

class Tables {
  readonly sections: Section[] = [];
  readonly #titles = new Map<string, string>();

  rows(fields: readonly Field[], path: readonly string[], output: boolean): [string, string][] {
    return fields.map(({ label, step, attribute }) => {
      const readOnly = output || Boolean(attribute.output);
      const nested = nestedAttributes(attribute.type) ?? {};
      const title = Object.keys(nested).length > 0 && this.#section(fieldsOf(nested), [...path, step], readOnly);
      const type = title ? `[${typeOf(attribute)}](#${anchorOf(title)})` : typeOf(attribute);
      const note = readOnly && !output ? " Read-only." : "";
      return [label, tableRow([label, type, meaningOf(attribute, readOnly) + note])];
    });
  }

  /** The title of the section that describes these fields, which is added unless one says the same. */
  #section(fields: readonly Field[], path: readonly string[], output: boolean): string {
    const key = [output, ...fields.map(({ label, attribute }) => label + likeness(attribute))].join("\n");
    const known = this.#titles.get(key);
    if (known) return known;
    const section: Section = { title: path.join("."), rows: new Map() };
    this.#titles.set(key, section.title);
    this.sections.push(section);
    for (const [label, row] of this.rows(fields, path, output)) section.rows.set(label, row);
    return section.title;
  }
}

/** The section in full, or as its differences from the most similar of those that are in full. */
function bodyOf(section: Section, whole: Section[]): string[] {
  const ownRows = (base: Section): string[] =>
    [...section.rows].filter(([label, row]) => base.rows.get(label) !== row).map(([, row]) => row);
  const [base] = whole.toSorted((a, b) => ownRows(a).length - ownRows(b).length);
  const own = base ? ownRows(base) : [];
  const shared = section.rows.size - own.length;
  const lacking = [...(base?.rows.keys() ?? [])].filter((label) => !section.rows.has(label));
  if (!base || shared < Math.max(SHARED_FROM, own.length, lacking.length)) {
    whole.push(section);
    return [table(HEAD, [...section.rows.values()])];
  }
  const without = lacking.length > 0 ? `, without ${series(lacking, "and")}` : "";
  const sentence = `As [${code(base.title)}](#${anchorOf(base.title)})${without}.`;
  return own.length > 0 ? [`${sentence} These are added or differ:`, table(HEAD, own)] : [sentence];
}

/** Required attributes come first, and those that few need last. The rest keep their declared order. */
function rank({ step, attribute }: Field): number {
  if (attribute.required) return 0;
  return attribute.deprecated || step === "timeouts" || (step === "id" && attribute.computed) ? 2 : 1;
}

/** The paragraphs that describe a type's arguments, its outputs and its nested attributes. */
export function describeAttributes(attributes: Attributes): string[] {
  const tables = new Tables();
  const fields = fieldsOf(attributes);
  const part = (heading: string, output: boolean): string[] => {
    const chosen = fields
      .filter(({ attribute }) => Boolean(attribute.output) === output)
      .sort((a, b) => rank(a) - rank(b));
    const rows = tables.rows(chosen, [], output).map(([, row]) => row);
    return rows.length > 0 ? [`## ${heading}`, table(HEAD, rows)] : [];
  };
  const top = [...part("Arguments", false), ...part("Outputs", true)];
  const whole: Section[] = [];
  const nested = tables.sections.flatMap((section) => [`### ${code(section.title)}`, ...bodyOf(section, whole)]);
  return [...top, ...(nested.length > 0 ? ["## Nested attributes", ...nested] : [])];
}
