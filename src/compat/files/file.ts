import { statSync } from "node:fs";
import { type Connection, defineResource, type Resource } from "../../objects/connection.ts";
import { TLS_VERSIONS } from "../../pve/client/settings.ts";
import { refusePage } from "../../resources/files/checked.ts";
import { digestOf, parseChecksum } from "../../resources/files/checksum.ts";
import { awaitStored, type Place, splitId } from "../../resources/files/content.ts";
import { adoptSource, fileLife, placeOf, planId, replaceBecause } from "../../resources/files/life.ts";
import { baseName, ENDINGS, endingFault, isUrl, serverName } from "../../resources/files/names.ts";
import { uploadedDigest } from "../../resources/files/private-data.ts";
import { newBeforeOld } from "../../resources/files/renewal.ts";
import { firstBytes, localPath, type Staged, withStaged } from "../../resources/files/staging.ts";
import { claim, type Payload, payloadOf, type Transfer, transferring, upload } from "../../resources/files/transfer.ts";
import { Problem } from "../../schema/diagnostics.ts";
import type { Change, Operation } from "../../schema/resource.ts";
import {
  isKnown,
  isList,
  type KnownValues,
  numberAt,
  numberIfKnown,
  textAt,
  textIfKnown,
  type Values,
  valueAt,
} from "../../schema/values.ts";
import { attributes, CONTENTS, type File } from "./file-attributes.ts";
import { writeOverSsh } from "./over-ssh.ts";
import { bpg, importer } from "./shared.ts";

const SOURCES = ["source_file", "source_raw"];
/** Local files up to this size are read at each plan to see whether they changed; larger ones go by their size. */
const SMALL = 16 * 2 ** 20;

type Planning = Operation<Connection | undefined>;

const oneFile = defineResource({
  description: "A file uploaded to a storage, in bpg's shape. `proxmox_image` is the native one for images.",
  attributes,
  legacy: true,

  validate(config, report) {
    if (SOURCES.every((name) => isKnown(config[name])) && sourcesOf(config) !== 1) {
      report.error("The file needs exactly one source", "Write a source_file block or a source_raw block.", [
        "source_file",
      ]);
    }
    const [data, resize] = [
      textIfKnown(config, "source_raw", 0, "data"),
      numberIfKnown(config, "source_raw", 0, "resize"),
    ];
    if (data && resize && Buffer.byteLength(data) > resize) {
      report.error("Invalid source_raw.resize", `The data has ${Buffer.byteLength(data)} bytes, more than ${resize}.`, [
        "source_raw",
        0,
        "resize",
      ]);
    }
  },

  async plan(change, op) {
    if (change.prior) return planUpdate(change, change.prior, op);
    const { content, name } = targetOf(change.config);
    change.planned = { ...change.planned, ...(content && { content_type: content }), ...(name && { file_name: name }) };
    if (content) requireRoute(content, op);
    if (content && content in ENDINGS && change.config.file_mode) {
      op.warn(
        "file_mode has no effect",
        `${content} content goes through the API, where the server sets the permissions.`,
        ["file_mode"],
      );
    }
    await planId(change, op, bpg, content, name);
  },

  create: ({ wanted, config }, op) =>
    transferring(op, wanted.timeout_upload * 1000, "timeout_upload", async (transfer) => {
      const { content = "", name = "" } = targetOf(config);
      const place = { node: wanted.node_name.trim(), id: `${wanted.datastore_id.trim()}:${content}/${name}` };
      const remedy = `Import it with the ID ${place.node}/${place.id}, or set overwrite = true.`;
      const state = { id: place.id, content_type: content, file_name: name };
      let source: Partial<File> = {};
      await claim(
        transfer,
        { ...place, names: bpg, taken: wanted.overwrite ? "overwrite" : { remedy }, state },
        async () => {
          source = await send(wanted, place, transfer);
        },
      );
      if (content in ENDINGS) await awaitStored(transfer.api, place);
      return { ...state, ...source };
    }),

  /** An imported file cannot be read back, so the first text that it is given is written. */
  async update({ wanted, prior }, op) {
    if (sourcesOf(prior) > 0 || wanted.source_raw.length === 0) return {};
    return transferring(op, wanted.timeout_upload * 1000, "timeout_upload", (transfer) =>
      send(wanted, placeOf(prior, bpg), transfer),
    );
  },

  ...fileLife<File>(bpg, ({ volid }) => ({ file_name: splitId(volid).name, content_type: splitId(volid).folder })),
  ...importer(bpg, "pve/local:snippets/user-data.yaml", CONTENTS, () => ({})),
});

export const file: Resource = newBeforeOld(bpg, oneFile);

function sourcesOf(values: Values): number {
  return SOURCES.map((name) => values[name]).filter((blocks) => isList(blocks) && blocks.length > 0).length;
}

/** Either part is undefined while what it depends on is unknown. */
function targetOf(config: Values): { content?: string; name?: string } {
  const path = textIfKnown(config, "source_file", 0, "path");
  const rawName = textIfKnown(config, "source_raw", 0, "file_name");
  const renamed = valueAt(config, "source_file", 0, "file_name");
  const original = rawName ?? (path && baseName(path));
  const given = renamed ? textIfKnown(renamed) : original;
  const content = config.content_type ? textIfKnown(config, "content_type") : original && guessContent(original.trim());
  if (given === undefined || !content) return { content };
  const at = [rawName === undefined ? "source_file" : "source_raw", 0, "file_name"];
  const fault =
    /^[^/\\\p{Cc}]+$/u.test(given.trim()) && /[^.\s]/.test(given)
      ? endingFault(content, given.trim())
      : `${JSON.stringify(given)} is not a file's name. Leave out any folder.`;
  if (fault) throw new Problem("Invalid file_name", fault, at);
  return { content, name: content in ENDINGS ? serverName(given) : given.trim() };
}

function guessContent(name: string): string {
  const content = /\.ya?ml$/i.test(name) ? "snippets" : Object.keys(ENDINGS).find((each) => !endingFault(each, name));
  if (content) return content;
  throw new Problem(
    `Cannot tell what kind of content ${name} is`,
    `Set content_type to one of ${CONTENTS.join(", ")}.`,
    ["content_type"],
  );
}

function requireRoute(content: string, op: Planning): void {
  const missing = op.provider?.shell.missing;
  if (content in ENDINGS || !missing) return;
  const instead = content === "snippets" ? " For cloud-init, the user_data of a proxmox_vm needs no SSH." : "";
  throw new Problem(`Storing ${content} content needs SSH`, `Proxmox's API does not take it. ${missing}${instead}`, [
    "content_type",
  ]);
}

async function send(wanted: File, place: Place, transfer: Transfer): Promise<Partial<File>> {
  const write = (payload: Payload): Promise<void> =>
    splitId(place.id).folder in ENDINGS
      ? upload(transfer.api, place, payload)
      : writeOverSsh(transfer, place, payload, {
          sftp: wanted.upload_mode === "sftp",
          mode: wanted.file_mode ?? undefined,
        });
  const [[raw], [from]] = [wanted.source_raw, wanted.source_file];
  if (!from) {
    const bytes = Buffer.from(raw?.data ?? "");
    await write(payloadOf(Buffer.concat([bytes, Buffer.alloc(Math.max((raw?.resize ?? 0) - bytes.length, 0), " ")])));
    return {};
  }
  const trust = { insecure: from.insecure, minVersion: TLS_VERSIONS.get(from.min_tls) };
  const source = {
    location: from.path,
    at: ["source_file", 0, "path"],
    checksum: parseChecksum(from.checksum ?? ""),
    trust,
  };
  return withStaged(source, transfer, async (staged) => {
    if (splitId(place.id).folder in ENDINGS) refusePage(source, await firstBytes(staged.file));
    if (!staged.headers && staged.size <= SMALL)
      uploadedDigest.write(transfer.op, await digestOf(staged.file, "sha256", transfer.signal));
    await write(payloadOf(staged));
    return describeSource(staged);
  });
}

function describeSource({ file, size, headers }: Staged): Partial<File> {
  const time = headers ? Date.parse(headers["last-modified"] ?? "") : statSync(file).mtimeMs;
  return {
    file_size: size,
    file_modification_date: Number.isNaN(time) ? "" : new Date(time).toISOString().replace(/\.\d+Z$/, "Z"),
    file_tag: headers
      ? (headers.etag?.split('"')[1] ?? "")
      : `${Math.floor(time / 1000).toString(16)}-${size.toString(16)}`,
  };
}

async function planUpdate(change: Change, prior: KnownValues, op: Planning): Promise<void> {
  if (sourcesOf(prior) === 0 && targetOf(change.config).name === prior.file_name) {
    adoptSource(change, [...SOURCES, "file_mode"]);
    if (valueAt(change.config, "source_raw", 0)) requireRoute(textAt(prior, "content_type") ?? "", op);
  }
  const path = textIfKnown(change.planned, "source_file", 0, "path");
  if (change.replace.length > 0 || !path || isUrl(path)) return;
  // The time says nothing: every fresh checkout has a new one. A file that is not here now changes nothing either.
  const found = statSync(localPath(path), { throwIfNoEntry: false });
  if (!found?.isFile()) return;
  const [size, digest] = [numberAt(prior, "file_size"), uploadedDigest.read(op)];
  if ((size && size !== found.size) || (digest && digest !== (await digestOf(localPath(path), "sha256", op.signal)))) {
    replaceBecause(change, op, "file_tag", `${path} has changed since it was uploaded.`);
  }
}
