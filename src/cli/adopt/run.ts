import { type Filters, isFiltered, survey } from "../../guest/cluster/select.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { camelCase } from "../../schema/pulumi.ts";
import { textAt } from "../../schema/values.ts";
import { argumentsOf, type ConnectionOptions } from "../connection.ts";
import { SOURCE } from "../install/peers.ts";
import { paint, warn } from "../terminal.ts";
import { type Choice, type Omission, omission, toImport, toMove } from "./candidates.ts";
import { Cluster } from "./cluster.ts";
import { Destination, type Files, type Neighbours, NO_NEIGHBOURS } from "./destination.ts";
import type { Variable } from "./expressions.ts";
import { FAMILY_FILES, hclFile, hclFiles, ONE_FILE, REQUIREMENT, SECRETS_FILE } from "./hcl.ts";
import { addressOf, type Item, named } from "./item.ts";
import { withState } from "./managed.ts";
import { objectsToImport } from "./objects.ts";
import { besideSeparate } from "./separate.ts";
import { type Instance, readState } from "./state.ts";
import { PROGRAM_FILE, PROJECT_FILES, typescriptFile } from "./typescript.ts";

interface Options extends Filters, ConnectionOptions {
  readonly out: string;
  readonly fromState?: string;
  readonly state?: string | false;
  readonly all?: boolean;
  readonly pulumi?: boolean;
  readonly force?: boolean;
  readonly json?: boolean;
}

/** The client limits the requests to each node. This only keeps operations from spending their deadlines in its queue. */
const AT_ONCE = 16;

/** One line that is redrawn on a terminal; elsewhere a line for each fifth. */
function showProgress(done: number, total: number): void {
  const line = `Read ${done} of ${total}`;
  if (process.stderr.isTTY) process.stderr.write(`\r${line}${done === total ? "\n" : ""}`);
  else if (done === total || done % Math.max(25, Math.ceil(total / 5)) === 0) console.error(line);
}

interface Found extends Omit<Choice, "candidates"> {
  readonly items: readonly Item[];
  readonly warnings: readonly string[];
}

async function describeAll(cluster: Cluster, choice: Choice, folder: Neighbours): Promise<Found> {
  const candidates = named(choice.candidates, folder.declared);
  const results: (Item | Omission)[] = [];
  const warnings: string[] = [];
  const queue = candidates.entries();
  let done = 0;
  const work = async (): Promise<void> => {
    for (const [index, candidate] of queue) {
      try {
        const { item, objections } = await cluster.describe(candidate);
        results[index] = item;
        warnings.push(...objections.map(({ summary, detail }) => `${addressOf(candidate)}: ${summary}. ${detail}`));
      } catch (error) {
        results[index] = omission(`${candidate.noun} ${candidate.id}`, error);
      }
      showProgress(++done, candidates.length);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return {
    items: results.filter((each) => "inputs" in each),
    skipped: choice.skipped,
    failed: [...choice.failed, ...results.filter((each) => "reason" in each)],
    warnings,
  };
}

/** What the next plan would destroy, though nobody has asked for that. */
function hazards(items: readonly Item[], instances: readonly Instance[], { declared }: Neighbours): string[] {
  const carried = new Set(items.map(({ from }) => from));
  return instances.flatMap(({ address, block, tainted }) => {
    if (carried.has(address))
      return tainted ? `${address} is tainted, so the plan replaces it. To keep it, untaint it first.` : [];
    if (declared.has(block) || block.startsWith("module.")) return [];
    return `${address} is in the state, but has no block in this folder. Without one, the plan destroys it.`;
  });
}

/** A VMID proves little: the state may be of another cluster, or the number may have been handed out again. */
function strangers(items: readonly Item[], instances: readonly Instance[]): string[] {
  const states = new Map(instances.map(({ address, attributes }) => [address, attributes]));
  return items.flatMap(({ from = "", noun, id, inputs }) => {
    const state = noun === "VM" || noun === "container" ? states.get(from) : undefined;
    const known = textAt(state, "name") ?? textAt(state, "hostname") ?? textAt(state, "initialization", 0, "hostname");
    if (!known || known === inputs.name) return [];
    return `${from} is named ${known} in the state, but ${noun} ${id} is not. Check that it is the same guest.`;
  });
}

function nextSteps(
  items: readonly Item[],
  instances: readonly Instance[],
  folder: Neighbours,
  options: Options,
): string[] {
  if (options.pulumi) {
    return [
      "Add Drover's package with npm install, from its tarball, git URL or clone.",
      ...Object.entries(argumentsOf(options)).map(
        ([key, value]) => `Run pulumi config set drover:${camelCase(key)} ${value}`,
      ),
      "Run pulumi preview. It should show only imports.",
    ];
  }
  const carried = new Set(items.map(({ from }) => from));
  const moved = options.fromState ? instances.filter(({ address }) => carried.has(address)) : [];
  const blocks = [...new Set(moved.map(({ block }) => block))];
  const peers = [...new Set(moved.map(({ source }) => source))].filter((source) => source !== SOURCE);
  return [
    ...(blocks.length > 0
      ? [
          `Delete the old blocks, and point references at the new ones:${blocks.map((block) => `\n       ${block}`).join("")}`,
        ]
      : []),
    ...(folder.hasRequirements && !folder.namesDrover ? [`In required_providers, set ${REQUIREMENT}`] : []),
    ...peers.map((source) => `Run tofu state replace-provider ${source} ${SOURCE}`),
    `Run drover install, tofu init and tofu plan. The plan should show only ${options.fromState ? "moves" : "imports"}.`,
  ];
}

function nothingToAdopt({ skipped, failed }: Found, options: Options): Problem {
  const reasons = [...failed, ...skipped].map(({ what, reason }) => `${what}: ${reason}`).join("\n");
  const unseen = "This login sees no guest and no pool. If there are some, grant it VM.Audit and Pool.Audit.";
  const why = options.fromState
    ? "The state holds no guest."
    : isFiltered(options)
      ? "No guest passes the filters."
      : unseen;
  return new Problem("There is nothing to adopt", reasons || why);
}

function tally(items: readonly Item[], { all }: Options): string {
  const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;
  const nouns = ["VM", "container", "pool"];
  const parts = nouns.map((noun) => counted(items.filter((item) => item.noun === noun).length, noun));
  if (all) parts.push(counted(items.filter(({ noun }) => !nouns.includes(noun)).length, "other object"));
  return parts.join(", ");
}

function secretSteps(variables: readonly Variable[], files: Files, { pulumi }: Options): string[] {
  const areWritten = SECRETS_FILE in files;
  const lacking = variables.filter(({ value }) => value !== null && !areWritten);
  const how = ({ name }: Variable): string =>
    pulumi ? `pulumi config set --secret ${camelCase(name)}` : `TF_VAR_${name}`;
  return [
    ...(areWritten ? [`Keep ${SECRETS_FILE} out of version control.`] : []),
    ...(lacking.length > 0
      ? [`Give the secrets their values:${lacking.map((each) => `\n       ${how(each)}`).join("")}`]
      : []),
  ];
}

async function find(
  cluster: Cluster,
  options: Options,
  folder: Neighbours,
  instances: readonly Instance[],
): Promise<Found> {
  const surveyed = await survey(cluster.api());
  const choice = options.fromState ? toMove(surveyed, options, instances) : toImport(surveyed, options, folder);
  const whole = await describeAll(cluster, choice, folder);
  const guests = { ...whole, items: whole.items.map((item) => besideSeparate(item, instances)) };
  if (!options.all) return guests;
  const others = await describeAll(
    cluster,
    await objectsToImport(cluster, surveyed.guests, whole.items, folder),
    folder,
  );
  return {
    items: [...guests.items, ...others.items],
    skipped: [...guests.skipped, ...others.skipped],
    failed: [...guests.failed, ...others.failed],
    warnings: [...guests.warnings, ...others.warnings],
  };
}

function render(items: readonly Item[], folder: Neighbours, options: Options): { files: Files; variables: Variable[] } {
  if (options.pulumi) return typescriptFile(items, options.all ?? false);
  if (options.all) return hclFiles(items, folder, argumentsOf(options));
  return { files: hclFile(items, folder, argumentsOf(options)), variables: [] };
}

export async function adopt(options: Options): Promise<void> {
  const names = options.pulumi ? [PROGRAM_FILE] : options.all ? FAMILY_FILES : [ONE_FILE];
  const destination = new Destination(options.out, names, options.force ?? false);
  const beside = options.pulumi ? NO_NEIGHBOURS : destination.neighbours();
  const folder = options.fromState === undefined ? withState(beside, options.state) : beside;
  const instances = options.fromState === undefined ? folder.instances : readState(options.fromState);
  const cluster = new Cluster(argumentsOf(options), warn);
  const found = await find(cluster, options, folder, instances).finally(() => cluster.close());
  const { items, skipped, failed } = found;
  if (items.length === 0) throw nothingToAdopt(found, options);
  const rendered = render(items, folder, options);
  const files = await destination.write(rendered.files, options.pulumi ? PROJECT_FILES : {});
  const warnings = [...found.warnings, ...strangers(items, instances), ...hazards(items, instances, folder)];

  for (const { what, reason } of skipped) console.error(`Skipped ${what}: ${reason}`);
  for (const { what, reason } of failed) warn(`Left out ${what}: ${reason}`);
  for (const warning of warnings) warn(warning);
  if (failed.length > 0) process.exitCode = 1;
  const resources = items.map(({ type, name, id, from }) => ({ type, name, id, from }));
  const variables = rendered.variables.map(({ name, value }) => ({ name, required: value !== null }));
  if (options.json) return console.log(JSON.stringify({ files, resources, variables, skipped, failed, warnings }));
  const steps = [
    ...secretSteps(rendered.variables, rendered.files, options),
    ...nextSteps(items, instances, folder, options),
  ];
  const stream = destination.folder ? process.stdout : process.stderr;
  const summary = `${paint("green", "Wrote", stream)} ${tally(items, options)} to ${files.join(", ") || "standard output"}`;
  stream.write(`${summary}\n\nNext:\n${steps.map((step, index) => `  ${index + 1}. ${step}\n`).join("")}`);
}
