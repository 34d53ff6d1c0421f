import { isUtf8 } from "node:buffer";
import { requireGuestWithId } from "../../guest/cluster/find.ts";
import { type Guest, guestPath, label } from "../../guest/guest.ts";
import { bytesOf, isAgentAway } from "../../guest/ops/exec.ts";
import { apiOf, defineDataSource } from "../../objects/connection.ts";
import type { Api } from "../../pve/api.ts";
import { hasCause } from "../../pve/causes.ts";
import { hasCode } from "../../pve/errors.ts";
import { text } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { durationFault } from "../../schema/duration.ts";
import { guestId, requireAgent, requireRunning, withTimeout } from "./shared.ts";

/** The file is not to be had now, and may be later. */
class NotYet extends Problem {}

async function readFile(api: Api, guest: Guest, path: string): Promise<Buffer | NotYet> {
  try {
    const file = await api.get<{ content?: string; truncated?: number | boolean }>(
      guestPath(guest, "/agent/file-read"),
      { file: path },
    );
    if (!file.truncated) return bytesOf(file.content);
    throw new Problem(`${path} in ${label(guest)} is too large`, "The agent reads at most 16 MiB.", ["path"]);
  } catch (error) {
    if (isAgentAway(error)) return new NotYet(`The agent of ${label(guest)} does not answer`, error.message, ["vm_id"]);
    const isMissing = hasCode(error, "failed", "absent") && hasCause(error, "noSuchFile");
    if (!isMissing) throw error;
    return new NotYet(`${label(guest)} has no file ${path}`, "Check the path.", ["path"]);
  }
}

async function waitForFile(api: Api, guest: Guest, path: string): Promise<Buffer> {
  let last: NotYet | undefined;
  try {
    return await api.until(`${path} in ${label(guest)}`, async () => {
      const found = await readFile(api, guest, path);
      if (!(found instanceof NotYet)) return found;
      if (!last) api.caller.progress(`Waiting for ${path} in ${label(guest)}`);
      last = found;
      return undefined;
    });
  } catch (error) {
    if (!hasCode(error, "timeout") || !last) throw error;
    throw new Problem(last.summary, `${last.detail}\n${error.message}`, last.path);
  }
}

function pathFault(path: string): string | undefined {
  return /^\s*(\/|\\\\|[a-z]:[\\/])/i.test(path)
    ? undefined
    : 'Write the whole path, such as "/etc/hostname". No shell expands it.';
}

/** Both a data source and an ephemeral resource. */
export const guestFile = defineDataSource({
  description:
    "Reads a file of up to 16 MiB in a running VM, through its agent.\n\nThe data source keeps the content in the state. The ephemeral resource of the same name keeps it nowhere.",
  attributes: {
    vm_id: guestId("The VM."),
    path: text("The file's whole path in the VM.", { required: true, check: pathFault }),
    wait: text(
      "How long to wait for the agent to answer and the file to appear, such as `10m`. If omitted, both must be there at once.",
      { check: durationFault },
    ),
    content: text("The file as text. It is null for a file that is not UTF-8.", { output: true, sensitive: true }),
    content_base64: text("The file's bytes, in Base64.", { output: true, sensitive: true }),
  },
  async read({ vm_id, path, wait }, op) {
    const api = apiOf(op);
    const guest = await requireGuestWithId(api, vm_id);
    requireAgent(guest);
    requireRunning(guest);
    const found = wait
      ? await waitForFile(withTimeout(api, { timeout: wait }), guest, path.trim())
      : await readFile(api, guest, path.trim());
    if (found instanceof NotYet)
      throw new Problem(found.summary, `${found.detail}\nSet \`wait\` if it comes later.`, found.path);
    return { content: isUtf8(found) ? found.toString() : null, content_base64: found.toString("base64") };
  },
});
