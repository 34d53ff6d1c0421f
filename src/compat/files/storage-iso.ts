import { apiOf, defineResource, type Resource } from "../../objects/connection.ts";
import { uploadImage } from "../../resources/files/checked.ts";
import { parseChecksum } from "../../resources/files/checksum.ts";
import { deleteStored, readStored } from "../../resources/files/content.ts";
import { adoptSource, placeOf, planId } from "../../resources/files/life.ts";
import { endingFault, serverName, urlFault } from "../../resources/files/names.ts";
import { newBeforeOld } from "../../resources/files/renewal.ts";
import { withStaged } from "../../resources/files/staging.ts";
import { store, transferring } from "../../resources/files/transfer.ts";
import { type Field, object, type StateOf, text } from "../../schema/attributes.ts";
import { durationFault, parseDuration } from "../../schema/duration.ts";
import { textIfKnown } from "../../schema/values.ts";
import { importer, legacyVolumeId, placeFor, telmate, telmatePlace, validateChecksum } from "./shared.ts";

const limit = (description: string): Field<string | null> => text(description, { check: durationFault });

const timeouts = {
  create: limit("The time allowed to download and upload it."),
  read: limit("The time allowed to refresh it."),
  update: limit("Needless: no update reaches the server."),
  delete: limit("The time allowed to delete it."),
  default: limit("The time allowed where no other is given; 20 minutes if omitted."),
};

const attributes = {
  ...telmatePlace,
  id: legacyVolumeId,
  url: text("Where this machine downloads the ISO from.", { required: true, replace: true, check: urlFault }),
  filename: text("Its name on the storage.", {
    required: true,
    replace: true,
    check: (name) => endingFault("iso", name.trim()),
  }),
  checksum: text("Its checksum, which is verified before the upload.", { replace: true }),
  checksum_algorithm: text("The algorithm of `checksum`; told from its length if omitted.", { replace: true }),
  timeouts: object("Time limits, such as `45m`.", timeouts, { syntax: "block" }),
};

function allowed({ timeouts }: StateOf<typeof attributes>, step: "create" | "read" | "delete"): number {
  return parseDuration(timeouts?.[step] ?? timeouts?.default ?? "") ?? 20 * 60_000;
}

const oneFile = defineResource({
  description:
    "An ISO that is downloaded and then uploaded to a storage, in Telmate's shape. `proxmox_image` is the native one.",
  attributes,
  legacy: true,
  validate: validateChecksum,

  async plan(change, op) {
    const name = textIfKnown(change.config, "filename");
    if (!change.prior) await planId(change, op, telmate, "iso", name && serverName(name));
    else if (!change.prior.url) adoptSource(change, ["url", "checksum", "checksum_algorithm"]);
  },

  create: ({ wanted }, op) =>
    transferring(op, allowed(wanted, "create"), "timeouts.create", async (transfer) => {
      const place = placeFor(wanted, telmate, "iso", wanted.filename);
      const source = { location: wanted.url, at: ["url"], checksum: parseChecksum(wanted.checksum ?? ""), trust: {} };
      const remedy = `Import it with the ID ${place.node}/${place.id}, or choose another filename.`;
      const state = { id: place.id };
      await store(transfer, { ...place, names: telmate, taken: { remedy }, state }, () =>
        withStaged(source, transfer, (staged) => uploadImage(transfer, place, source, staged)),
      );
      return state;
    }),

  read: (prior, op) => readStored(op, apiOf(op).within(allowed(prior, "read")), placeOf(prior, telmate), () => ({})),
  delete: (prior, op) => deleteStored(apiOf(op).within(allowed(prior, "delete")), placeOf(prior, telmate), op),
  ...importer(telmate, "pve/local:iso/debian-13.iso", ["iso"], (_, filename) => ({ filename })),
});

export const storageIso: Resource = newBeforeOld(telmate, oneFile);
