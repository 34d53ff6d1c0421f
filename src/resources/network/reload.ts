/** Puts edits of a node's interfaces into effect: those of a batch together, and nobody else's with them. */
import { type Api, apiPath } from "../../pve/api.ts";
import { PveError } from "../../pve/errors.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { type Batch, batched } from "./batch.ts";
import { foreignEdits, stagedOn } from "./staged.ts";

export interface Placed {
  readonly node_name: string;
  readonly name: string;
  readonly timeout_reload: number;
}

export function foreignAdvice(node: string, edited: string, diff: string): string {
  return (
    `They concern ${edited}, and a reload would apply them with ours. Apply or revert them first, under System > Network ` +
    `or with \`pvesh set /nodes/${node}/network\` or \`pvesh delete /nodes/${node}/network\`.\n\n${diff}`
  );
}

/** Half of a move, as of the gateway from one interface to another, can cut the node off. New interfaces alone cannot. */
function refuseHalves({ edits, written }: Batch<Placed>, node: string): void {
  const refused = edits.filter(({ error }) => error).map(({ write }) => write.state.name);
  if (refused.length === 0 || written.every(({ write }) => write.kind === "create")) return;
  throw new Problem(
    `The network of node ${node} was not reloaded`,
    `The change of ${refused.join(", ")} was refused, and the rest alone could cut the node off. Mend that, and apply again.`,
  );
}

async function run(batch: Batch<Placed>, api: Api, node: string): Promise<void> {
  const path = apiPath`/nodes/${node}/network`;
  const before = await stagedOn(api, node);
  if (before.diff) await batch.gather();
  const edited = foreignEdits(
    before,
    batch.edits.map(({ write }) => write.state.name),
  );
  if (edited)
    throw new Problem(
      `Node ${node} has network edits that someone else staged`,
      foreignAdvice(node, edited, before.diff),
    );
  let reloading = false;
  try {
    await batch.stage();
    if (batch.written.length === 0) return;
    refuseHalves(batch, node);
    const seconds = Math.max(...batch.written.map(({ write }) => write.state.timeout_reload));
    const started = (): void => {
      reloading = true;
    };
    await api.within(seconds * 1000).task("PUT", path, {}, { idempotent: true, started });
  } catch (error) {
    // What stays staged would take effect at the next boot. The failure to report is the first one.
    const inDoubt = reloading || (error instanceof PveError && error.facts.ambiguous);
    if (!inDoubt && !before.diff && batch.written.length > 0)
      await api
        .aftermath()
        .write("DELETE", path, {}, { idempotent: true })
        .catch(() => undefined);
    throw error;
  }
}

export const withReload = batched<Placed>(
  ({ node_name }) => node_name,
  (batch, api, { state }) => run(batch, api, state.node_name),
);
