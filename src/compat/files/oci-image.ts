import { defineResource, type Resource } from "../../objects/connection.ts";
import { matching } from "../../objects/matching.ts";
import { requireVersion } from "../../objects/versions.ts";
import { fetchOnNode } from "../../resources/files/checked.ts";
import { type Place, splitId } from "../../resources/files/content.ts";
import { adoptSource, fileLife, observeSize, planId, replaceBecause, sizeDrift } from "../../resources/files/life.ts";
import { baseName, serverName } from "../../resources/files/names.ts";
import { newBeforeOld } from "../../resources/files/renewal.ts";
import { serverFetch, store, transferring } from "../../resources/files/transfer.ts";
import { flag, type StateOf, text } from "../../schema/attributes.ts";
import { textIfKnown, type Values } from "../../schema/values.ts";
import { bpg, fetchClaim, fetched, importer } from "./shared.ts";

const checkReference = matching(/^[a-z\d][\w.:/-]*:\w[\w.-]{0,127}$/i, "an image with a tag, such as alpine:3.22");

const attributes = {
  ...fetched,
  reference: text("The image and its tag, such as `registry.example.com/library/alpine:3.22`.", {
    required: true,
    replace: true,
    check: (reference) => checkReference(reference.replace(/^.*@(?!sha\d+:)/s, "(hidden)@")),
  }),
  file_name: text("Its name on the storage; made from the reference if omitted.", {
    computed: true,
    replace: true,
    check: matching(/.\.tar$/, "a name that ends in .tar"),
  }),
  overwrite: flag("Whether the image is pulled again when its size on the storage has changed.", { default: true }),
};

const oneFile = defineResource({
  description: "An OCI image that a node pulls from a registry, as a container template.",
  attributes,

  async plan(change, op) {
    const { prior } = change;
    if (prior) {
      if (prior.reference === null) adoptSource(change, ["reference"]);
      const drift = change.replace.length === 0 && change.planned.overwrite === true && sizeDrift(prior, op);
      if (drift) replaceBecause(change, op, "size", `${drift} With overwrite = false it would stay.`);
      return;
    }
    if (op.provider)
      await requireVersion(op.provider.client.api(op), { since: "9.1" }, "Pulling an OCI image", ["reference"]);
    const name = nameOf(change.config);
    if (name) change.planned = { ...change.planned, file_name: name };
    await planId(change, op, bpg, "vztmpl", name && serverName(name));
  },

  create: ({ wanted }, op) =>
    transferring(op, wanted.upload_timeout * 1000, "upload_timeout", async (transfer) => {
      const name = nameOf(wanted) ?? "";
      const claim = fetchClaim(wanted, "vztmpl", name);
      const pull = (place: Place): Promise<void> =>
        serverFetch(transfer.api, place, "oci-registry-pull", {
          reference: wanted.reference,
          filename: splitId(place.id).name.replace(/\.tar$/, ""),
        });
      const { size } = await store(transfer, claim, (destination) => fetchOnNode(transfer, destination, pull));
      return { ...claim.state, size };
    }),

  ...fileLife<StateOf<typeof attributes>>(bpg, observeSize),
  ...importer(bpg, "pve/local:vztmpl/alpine_3.22.tar", ["vztmpl"], (_, file_name) => ({ file_name })),
});

export const ociImage: Resource = newBeforeOld(bpg, oneFile);

function nameOf(config: Values): string | undefined {
  if (config.file_name !== null) return textIfKnown(config, "file_name");
  const reference = textIfKnown(config, "reference");
  return reference && `${baseName(reference).replaceAll(":", "_")}.tar`;
}
