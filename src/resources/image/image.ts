import { apiOf, type Connection, defineResource, type Resource } from "../../objects/connection.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { parseDuration } from "../../schema/duration.ts";
import type { Change, MovedState, Operation } from "../../schema/resource.ts";
import { equal, flagIfKnown, isKnown, type KnownValues, textAt, UNKNOWN, type Values } from "../../schema/values.ts";
import { movedToTwin, secretAt, validateTwins } from "../../schema/write-only.ts";
import { refusePage } from "../files/checked.ts";
import { locate, splitId } from "../files/content.ts";
import { warnOfLoggedUrl } from "../files/download.ts";
import { fileLife, importedFile, observeSize, planId, replaceBecause, sizeDrift } from "../files/life.ts";
import { ENDINGS, formatOf, shown } from "../files/names.ts";
import { newBeforeOld } from "../files/renewal.ts";
import { headOf } from "../files/staging.ts";
import { serverCanUnpack, transferring } from "../files/transfer.ts";
import { attributes, type Image, names } from "./attributes.ts";
import { obtain, versionOf } from "./obtain.ts";
import { candidatesOf, sourceOf, targetOf } from "./target.ts";

const importExample = "pve/local:import/debian-13.qcow2";
const NAMING = ["url", "url_wo", "path", "file_name", "content"];
/** What the state knows of the source. */
const SOURCE = ["url", "url_wo_version", "path"];

type Planning = Operation<Connection | undefined>;

const oneFile = defineResource({
  description:
    "A cloud image, an ISO or a container template on a storage, from a URL or a local file, through the API alone.\n\n" +
    "The file is fetched once. New bytes behind the same source change nothing unless `checksum` changes or " +
    "`follow_source` is set. A file that is already there is never overwritten: import it instead.",
  attributes,
  importExample,
  identity: ["node", "id"],

  validate: (config, report) => validateTwins(attributes, config, report),
  plan: (change, op) => (change.prior ? planUpdate(change, change.prior, op) : planCreate(change, op)),

  create(change, op) {
    const { wanted, config } = change;
    const source = sourceOf(config);
    if (!source) throw noSource();
    return transferring(op, parseDuration(wanted.timeout) ?? 0, "timeout", async (transfer) => {
      const version = wanted.follow_source ? await versionOf(source, wanted.node, transfer.api, transfer) : undefined;
      return { ...(await obtain(change, source, transfer)), source_version: version };
    });
  },

  async update({ wanted, config }, op) {
    const source = wanted.follow_source && !wanted.source_version ? sourceOf(config) : undefined;
    return { source_version: source && (await versionOf(source, wanted.node, apiOf(op), op)) };
  },

  ...fileLife<Image>(names, (stored, prior, op) => ({
    ...observeSize(stored, prior, op),
    content: splitId(stored.volid).folder,
  })),

  async import(id, op) {
    const place = await locate(apiOf(op), id, importExample);
    if (Object.hasOwn(ENDINGS, splitId(place.id).folder)) return importedFile(place, names);
    throw new Problem(
      `${place.id} is not an image`,
      "An image is iso, import or vztmpl content. A disk is a proxmox_volume.",
    );
  },

  move: fromPeer,
});

export const image: Resource = newBeforeOld(names, oneFile);

function noSource(): Problem {
  return new Problem("The image has no source", "Set url, or path for a file on this machine.", ["url"]);
}

async function planCreate(change: Change, op: Planning): Promise<void> {
  const { config } = change;
  if (flagIfKnown(change.planned, "follow_source") === false)
    change.planned = { ...change.planned, source_version: null };
  const source = sourceOf(config);
  if (!source && isKnown(secretAt(config, "url")) && isKnown(config.path)) throw noSource();
  if (source) warnOfLoggedUrl(source, op);
  if (!source || !NAMING.every((name) => isKnown(config[name]))) return;
  let target = targetOf(config, source);
  if (!target && op.provider) {
    const head = await headOf(source, { ...op, provider: op.provider });
    if (head) refusePage(source, head);
    target = head && targetOf(config, source, formatOf(head));
  }
  if (target) change.planned = { ...change.planned, content: target.content };
  if (
    target &&
    secretAt(config, "url") &&
    config.download_by === "node" &&
    !serverCanUnpack(source, `:${target.content}/`)
  ) {
    throw new Problem(`The node cannot unpack ${shown(source)}`, 'Set download_by = "auto".', ["download_by"]);
  }
  await planId(change, op, names, target?.content, target?.name);
}

async function planUpdate(change: Change, prior: KnownValues, op: Planning): Promise<void> {
  const { planned } = change;
  const follows = flagIfKnown(planned, "follow_source");
  if (planned.follow_source !== prior.follow_source)
    change.planned = { ...planned, source_version: follows === false ? null : UNKNOWN };
  change.replace = [...change.replace, ...identityChanges(change, prior).map((name) => [name])];
  const source = sourceOf(change.config);
  if (change.replace.length > 0 || !source) return;
  const drift = sizeDrift(prior, op);
  if (drift) return replaceBecause(change, op, "size", drift);
  const before = textAt(prior, "source_version");
  if (!follows || !before || !op.provider) return;
  const now = await versionOf(source, textAt(prior, "node") ?? "", op.provider.client.api(op), {
    ...op,
    provider: op.provider,
  });
  // Versions that were taken in different ways cannot be compared.
  if (now?.split(" ")[0] !== before.split(" ")[0])
    op.warn(`Cannot tell whether ${shown(source)} has changed`, "The stored file is kept.");
  else if (now !== before) replaceBecause(change, op, "source_version", `There are new bytes behind ${shown(source)}.`);
}

/** The attributes whose change makes it another file. A new mirror for the same checksum does not. */
function identityChanges({ config, planned }: Change, prior: KnownValues): string[] {
  const changed = (name: string): boolean => !equal(prior[name], planned[name]);
  const sourceless = [prior, planned].some((values) => SOURCE.every((name) => values[name] === null));
  const newSource = sourceless || movedToTwin(prior, config, "url") ? [] : SOURCE.filter(changed);
  if (!sourceless && changed("checksum") && planned.checksum !== null) return ["checksum"];
  if (newSource.length > 0 && planned.checksum === null) return newSource;
  const renaming = [...newSource, ...["file_name", "content"].filter(changed)];
  if (renaming.length === 0 || !NAMING.every((name) => isKnown(config[name]))) return renaming;
  const source = sourceOf(config);
  if (!source && config.file_name === null) return renaming.filter((name) => name === "content");
  const { folder, name } = splitId(textAt(prior, "id") ?? "");
  return candidatesOf(config, source).includes(`${folder}/${name}`) ? [] : renaming;
}

/** A peer's file becomes an image as an import would: its first configuration is taken as true. */
function fromPeer({ type, state }: MovedState): Values | undefined {
  const [id, node] = [textAt(state, "id"), textAt(state, "node_name") ?? textAt(state, "pve_node")];
  if (!/_(file|storage_iso|oci_image)$/.test(type) || !id || !node || !Object.hasOwn(ENDINGS, splitId(id).folder))
    return undefined;
  return importedFile({ node, id }, names);
}
