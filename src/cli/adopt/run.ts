import { type Filters, isFiltered } from "../../guest/cluster/select.ts";
import { diagnose, Problem } from "../../schema/diagnostics.ts";
import { camelCase } from "../../schema/pulumi.ts";
import { textAt } from "../../schema/values.ts";
import { argumentsOf, type ConnectionOptions } from "../connection.ts";
import { SOURCE } from "../install/peers.ts";
import { paint, warn } from "../terminal.ts";
import { type Choice, type Omission, toImport, toMove } from "./candidates.ts";
import { Cluster } from "./cluster.ts";
import { Destination, type Neighbours, NO_NEIGHBOURS } from "./destination.ts";
import { hclFile, REQUIREMENT } from "./hcl.ts";
import { addressOf, type Candidate, type Item, importId, named } from "./item.ts";
import { withState } from "./managed.ts";
import { besideSeparate } from "./separate.ts";
import { type Instance, readState } from "./state.ts";
import { PROJECT_FILES, typescriptFile } from "./typescript.ts";

interface Options extends Filters, ConnectionOptions {
  readonly out: string;
  readonly fromState?: string;
  readonly state?: string | false;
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

async function describeAll(cluster: Cluster, candidates: readonly (Candidate & { name: string })[]) {
  const results: (Item | Omission)[] = [];
  const warnings: string[] = [];
  const queue = candidates.entries();
  let done = 0;
  const work = async (): Promise<void> => {
    for (const [index, candidate] of queue) {
      try {
        const { inputs, objections } = await cluster.describe(candidate.type, importId(candidate));
        results[index] = { ...candidate, inputs };
        warnings.push(...objections.map(({ summary, detail }) => `${addressOf(candidate)}: ${summary}. ${detail}`));
      } catch (error) {
        const { summary, detail } = diagnose(error);
        results[index] = {
          what: `${candidate.noun} ${candidate.id}`,
          reason: [summary, detail].filter(Boolean).join(". "),
        };
      }
      showProgress(++done, candidates.length);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return {
    items: results.filter((each) => "inputs" in each),
    unread: results.filter((each) => "reason" in each),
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
    const state = states.get(from);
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

function nothingToAdopt({ skipped, failed }: Choice, options: Options): Problem {
  const reasons = [...failed, ...skipped].map(({ what, reason }) => `${what}: ${reason}`).join("\n");
  const unseen = "This login sees no guest and no pool. If there are some, grant it VM.Audit and Pool.Audit.";
  const why = options.fromState
    ? "The state holds no guest."
    : isFiltered(options)
      ? "No guest passes the filters."
      : unseen;
  return new Problem("There is nothing to adopt", reasons || why);
}

function tally(items: readonly Item[]): string {
  const count = (noun: string): number => items.filter((item) => item.noun === noun).length;
  return ["VM", "container", "pool"].map((noun) => `${count(noun)} ${noun}${count(noun) === 1 ? "" : "s"}`).join(", ");
}

export async function adopt(options: Options): Promise<void> {
  const destination = new Destination(options.out, options.pulumi ? "index.ts" : "adopted.tf", options.force ?? false);
  const beside = options.pulumi ? NO_NEIGHBOURS : destination.neighbours();
  const folder = options.fromState === undefined ? withState(beside, options.state) : beside;
  const instances = options.fromState === undefined ? folder.instances : readState(options.fromState);
  const cluster = new Cluster(argumentsOf(options), warn);
  try {
    const survey = await cluster.survey();
    const choice = options.fromState ? toMove(survey, options, instances) : toImport(survey, options, folder);
    const { items: whole, unread, warnings } = await describeAll(cluster, named(choice.candidates, folder.declared));
    const items = whole.map((item) => besideSeparate(item, instances));
    const [skipped, failed] = [choice.skipped, [...choice.failed, ...unread]];
    if (items.length === 0) throw nothingToAdopt({ ...choice, failed }, options);
    const files = options.pulumi
      ? await destination.write(await typescriptFile(items), PROJECT_FILES)
      : await destination.write(hclFile(items, folder, argumentsOf(options)));
    warnings.push(...strangers(items, instances), ...hazards(items, instances, folder));

    for (const { what, reason } of skipped) console.error(`Skipped ${what}: ${reason}`);
    for (const { what, reason } of failed) warn(`Left out ${what}: ${reason}`);
    for (const warning of warnings) warn(warning);
    if (failed.length > 0) process.exitCode = 1;
    const resources = items.map(({ type, name, id, from }) => ({ type, name, id, from }));
    if (options.json) return console.log(JSON.stringify({ files, resources, skipped, failed, warnings }));
    const steps = nextSteps(items, instances, folder, options).map((step, index) => `\n  ${index + 1}. ${step}`);
    const summary = `${paint("green", "Wrote", destination.file ? process.stdout : process.stderr)} ${tally(items)}`;
    (destination.file ? console.log : console.error)(
      `${summary} to ${files.join(", ") || "standard output"}\n\nNext:${steps.join("")}`,
    );
  } finally {
    cluster.close();
  }
}
