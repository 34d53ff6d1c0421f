/** Getting files into a storage: upload, download from a URL, and pulling an OCI image. */

import { randomBytes } from "node:crypto";
import { badParams, fail, withPrefix } from "../../core/errors.ts";
import { flag, oneOf, required, text } from "../../core/params.ts";
import { allOf, type Call, either, get, needs, post, type Route } from "../../core/route.ts";
import { MiB } from "../../core/text.ts";
import { activate } from "../../model/activation.ts";
import { isUnreachable } from "../../model/outside.ts";
import { enabledStorage, type Storage } from "../../model/storage.ts";
import type { Task } from "../../model/tasks.ts";
import {
  type Checksum,
  checksumMismatch,
  DECOMPRESSORS,
  decompress,
  inspect,
  type Payload,
  payloadOf,
  store,
  uploaded,
} from "./payload.ts";
import { visit, type WebRequest } from "./web.ts";

const TRANSFER_MS = 100;
const OCI_REFERENCE = /([a-zA-Z\d][a-zA-Z\d.-]*(:\d+)?\/)?[a-z\d]+(([./]|__?|-+)[a-z\d]+)*:\w[\w.-]{0,127}/;

const mayAddFiles = needs("/storage/{storage}", "Datastore.AllocateTemplate");
const mayUseNetwork = needs("/nodes/{node}", "Sys.AccessNetwork");
const mayDownload = either(needs("/", "Sys.Audit", "Sys.Modify"), mayUseNetwork);

const fileParams = {
  content: required(oneOf("iso vztmpl import")),
  filename: required(text({ maxLength: 255 })),
  checksum: text({ requires: "checksum-algorithm" }),
  "checksum-algorithm": { ...oneOf("md5 sha1 sha224 sha256 sha384 sha512"), requires: "checksum" },
};
const urlParams = { url: required(text({ pattern: /https?:\/\/.*/ })), "verify-certificates": flag };

const EXTENSIONS: Readonly<Record<string, RegExp>> = {
  iso: /.\.(iso|img)$/i,
  vztmpl: /.\.tar(\.(gz|xz|zst|bz2))?$/i,
  import: /.\.(ova|qcow2|raw|vmdk)$/,
};

function safeName(filename: string): string {
  return filename
    .replace(/\n$/, "")
    .replace(/^.*[/\\]/, "")
    .replace(/[^\w.-]/g, "_");
}

function volumeName(content: string, filename: string): string {
  const file = safeName(filename);
  if (EXTENSIONS[content]?.test(file)) return `${content}/${file}`;
  return badParams({ filename: content === "import" ? "invalid filename or wrong extension" : "wrong file extension" });
}

function checksumOf({ raw }: Call): Checksum | undefined {
  const { checksum: value, "checksum-algorithm": algorithm } = raw;
  return value && algorithm ? { algorithm, value } : undefined;
}

function verifyChecksum(task: Task, payload: Payload, checksum: Checksum | undefined): void {
  if (!checksum) return;
  const mismatch = checksumMismatch(payload, checksum);
  task.log(`calculating checksum...${mismatch ? "" : "OK, checksum verified"}`);
  if (mismatch) fail(mismatch);
}

/** The node that was contacted owns the task, and copies the file to the node in the path. */
const upload = post(
  "/nodes/{node}/storage/{storage}/upload",
  {
    allow: mayAddFiles,
    local: true,
    params: { ...fileParams, tmpfilename: text({ pattern: /\/var\/tmp\/pveupload-[0-9a-f]+/ }) },
  },
  (call, input) => {
    const node = input.node === "localhost" ? call.node.name : input.node;
    const storage = enabledStorage(call.cluster, input.storage, node);
    if (!storage.traits.files) fail(`can't upload to storage type '${storage.type}'`);
    const payload = uploaded(call.upload ?? fail("missing temporary file name"), input["checksum-algorithm"]);
    const name = volumeName(input.content, input.filename);
    if (!storage.content.includes(input.content)) {
      fail(`storage '${storage.id}' does not support '${input.content}' content`);
    }
    if (!call.cluster.node(node).online)
      fail(`can't activate storage '${storage.id}' on node '${node}': No route to host`);
    activate(call.cluster, storage, node);
    const spool = `/var/tmp/pveupload-${randomBytes(16).toString("hex")}`;
    return call.task("imgcopy", "", async (task) => {
      task.log(`starting file import from: ${spool}`);
      verifyChecksum(task, payload, checksumOf(call));
      const checked = inspect(payload, name, spool);
      task.log(`target node: ${node}\ntarget file: ${storage.path(name)}\nfile size is: ${payload.size}`);
      await task.sleep(TRANSFER_MS);
      store(storage, node, name, checked);
      task.log("finished file import successfully");
    });
  },
);

function downloadTarget(call: Call, id: string, content: string): Storage {
  const storage = enabledStorage(call.cluster, id, call.node.name);
  if (!storage.traits.files) fail(`can't upload to storage type '${storage.type}', not a file based storage!`);
  if (!storage.content.includes(content)) fail(`storage '${id}' is not configured for content-type '${content}'`);
  activate(call.cluster, storage, call.node.name);
  return storage;
}

/** The exit codes are wget's. */
async function wget(task: Task, url: string, request: WebRequest): Promise<Payload> {
  const reply = await visit(task.cluster, url, request);
  await task.sleep(TRANSFER_MS);
  if ("failure" in reply) {
    task.log(reply.failure);
    fail(`download failed: exit code ${reply.certificate ? 5 : 4}`);
  }
  if (reply.pretended) task.log("(simulated: no server was contacted)");
  task.log(`HTTP request sent, awaiting response... ${reply.status} ${reply.reason}`);
  if (reply.status >= 300) fail(`download failed: exit code ${reply.status === 401 ? 6 : 8}`);
  return reply.payload;
}

function keepExisting(task: Task, payload: Payload, path: string, checksum: Checksum | undefined): void {
  const mismatch = checksumMismatch(payload, checksum ?? fail(`refusing to override existing file '${path}'`));
  task.log(
    `calculating checksum of existing file...${mismatch ? "" : "OK, got correct file already, no need to download"}`,
  );
  if (mismatch) fail(`${mismatch}, aborting`);
}

const downloadUrl = post(
  "/nodes/{node}/storage/{storage}/download-url",
  { allow: allOf(mayAddFiles, mayDownload), params: { ...fileParams, ...urlParams, compression: text() } },
  (call, { storage: id, url, content, filename, compression, "verify-certificates": verify = true }) => {
    const storage = downloadTarget(call, id, content);
    const name = volumeName(content, filename);
    const path = storage.path(name);
    const checksum = checksumOf(call);
    return call.task("download", safeName(filename), async (task) => {
      if (compression && content !== "iso") fail(`decompression not supported for ${content}`);
      if (compression && !Object.hasOwn(DECOMPRESSORS, compression)) fail("no decompression method found");
      task.log(`downloading ${url} to ${path}`);
      const existing = storage.find(task.node.name, name);
      if (existing) return keepExisting(task, payloadOf(existing), path, checksum);
      const temporary = `${path}.tmp_dwnl.${task.pid}`;
      const fetched = await wget(task, url, { method: "GET", verify, algorithm: checksum?.algorithm });
      verifyChecksum(task, fetched, checksum);
      const payload = compression ? await decompress(fetched, compression, temporary) : fetched;
      const checked = await withPrefix("failed to verify file: ", () => inspect(payload, name, temporary));
      store(storage, task.node.name, name, checked);
      task.log(`download of '${url}' to '${path}' finished`);
    });
  },
);

const queryUrl = get(
  "/nodes/{node}/query-url-metadata",
  { allow: mayDownload, params: urlParams },
  async ({ cluster }, { url, "verify-certificates": verify = true }) => {
    const reply = await visit(cluster, url, { method: "HEAD", verify });
    if ("failure" in reply) fail(`invalid server response: '500 ${reply.failure}'`);
    if (reply.status !== 200) fail(`invalid server response: '${reply.status} ${reply.reason}'`);
    const { "content-length": length, "content-type": type, "content-disposition": disposition = "" } = reply.headers;
    const named = /filename="([^"]*)"/.exec(disposition) ?? /filename=([^;]*)/.exec(disposition);
    const filename = (named ?? /^[^?]+\/([^?/]*)(?:\?.*)?$/.exec(url))?.[1];
    return { filename: filename || undefined, size: Number(length) || undefined, mimetype: type?.split(";")[0] };
  },
);

const pullOci = post(
  "/nodes/{node}/storage/{storage}/oci-registry-pull",
  {
    only: 9,
    allow: allOf(mayAddFiles, mayUseNetwork),
    params: { reference: required(text({ pattern: OCI_REFERENCE })), filename: text({ minLength: 1, maxLength: 255 }) },
  },
  (call, { storage: id, reference, filename = reference }) => {
    const storage = downloadTarget(call, id, "vztmpl");
    const file = `${safeName(filename)}.tar`;
    const name = `vztmpl/${file}`;
    if (storage.find(call.node.name, name)) fail(`refusing to override existing file '${file}'`);
    return call.task("ociregistrypull", file, async (task) => {
      await task.sleep(TRANSFER_MS);
      if (isUnreachable(reference.split("/")[0])) {
        fail(
          `command 'skopeo copy docker://${reference} oci-archive:${storage.path(name)}.tmp.${task.pid}' failed: exit code 1`,
        );
      }
      task.log("(simulated: no registry was contacted)\nWriting manifest to image destination");
      store(storage, task.node.name, name, { size: 32 * MiB });
    });
  },
);

export const fileRoutes: readonly Route[] = [upload, downloadUrl, queryUrl, pullOci];
