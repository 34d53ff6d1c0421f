import { createHash } from "node:crypto";
import { apiOf, defineResource, type Resource } from "../../objects/connection.ts";
import { matching } from "../../objects/matching.ts";
import { buildIso } from "../../pve/cidata/iso.ts";
import { fileLife, planId } from "../../resources/files/life.ts";
import { serverName } from "../../resources/files/names.ts";
import { newBeforeOld } from "../../resources/files/renewal.ts";
import { payloadOf, store, upload } from "../../resources/files/transfer.ts";
import { type Field, type StateOf, text } from "../../schema/attributes.ts";
import { textIfKnown } from "../../schema/values.ts";
import { legacyVolumeId, placeFor, telmate, telmatePlace } from "./shared.ts";

const part = (file: string): Field<string | null> => text(`The text of \`${file}\`.`, { replace: true });

const attributes = {
  ...telmatePlace,
  id: legacyVolumeId,
  name: text("Names the file `tf-ci-<name>.iso`.", {
    required: true,
    replace: true,
    check: matching(/^[^/\\]+$/, "a name without a slash"),
  }),
  user_data: part("user-data"),
  meta_data: part("meta-data"),
  vendor_data: part("vendor-data"),
  network_config: part("network-config"),
  sha256: text("The ISO's checksum.", { output: true }),
  size: text("The ISO's size, such as `86K`.", { output: true }),
};

type Disk = StateOf<typeof attributes>;

const fileName = (name: string): string => serverName(`tf-ci-${name}.iso`);

const oneFile = defineResource({
  description:
    "A NoCloud ISO for a VM's CD-ROM, in Telmate's shape. A `proxmox_vm` makes its own from `cloud_init.user_data`.",
  attributes,
  legacy: true,

  async plan(change, op) {
    const name = textIfKnown(change.config, "name");
    if (!change.prior) await planId(change, op, telmate, "iso", name && fileName(name));
  },

  async create({ wanted }, op) {
    const api = apiOf(op);
    const iso = buildIso(filesOf(wanted));
    const place = placeFor(wanted, telmate, "iso", fileName(wanted.name));
    const state = { id: place.id, sha256: createHash("sha256").update(iso).digest("hex"), size: roughly(iso.length) };
    const claim = { ...place, names: telmate, taken: { remedy: "Delete it, or choose another name." }, state };
    await store({ ...op, api, op }, claim, () => upload(api, place, payloadOf(iso)));
    return state;
  },

  ...fileLife<Disk>(telmate, ({ size }) => ({ size: roughly(size) })),
});

export const cloudInitDisk: Resource = newBeforeOld(telmate, oneFile);

/** cloud-init passes over a disk that lacks either of the first two, and misreads a text behind a byte-order mark. */
function filesOf(disk: Disk): Record<string, string> {
  const clean = (text: string | null): string => text?.replace(/^\uFEFF/, "") ?? "";
  return {
    "user-data": clean(disk.user_data),
    "meta-data": clean(disk.meta_data),
    ...(disk.vendor_data && { "vendor-data": clean(disk.vendor_data) }),
    ...(disk.network_config && { "network-config": clean(disk.network_config) }),
  };
}

function roughly(bytes: number): string {
  const power = Math.max(Math.floor(Math.log2(bytes) / 10), 0);
  return `${Math.round(bytes / 1024 ** power)}${"BKMGT"[power]}`;
}
