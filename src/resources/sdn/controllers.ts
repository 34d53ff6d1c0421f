import { readOrList } from "../../objects/audited.ts";
import { objectDataSource, type Row } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { apiPath } from "../../pve/api.ts";
import { integer, text, textSet } from "../../schema/attributes.ts";
import { isZero } from "../../schema/meaning.ts";
import { isKnown } from "../../schema/values.ts";
import { ipAddresses } from "../network/addresses.ts";
import { checkFabricId, defineSdnObject, sdnId } from "./object.ts";

export const evpnController = defineSdnObject(
  { kind: "controller" },
  {
    description: "The BGP controller of the EVPN zones. A cluster can have one.",
    noun: "EVPN controller",
    attributes: {
      id: {
        ...sdnId(
          "controller",
          matching(/^[a-z][\w-]{0,62}[a-z0-9]$/i, "letters, digits, hyphens and underscores that start with a letter"),
        ),
        names: "controller" as const,
      },
      asn: integer("The number of its autonomous system.", { required: true, min: 0, max: 2 ** 32 - 1 }),
      peers: textSet("The addresses of its peers. Give these or `fabric`.", ipAddresses),
      fabric: text("The fabric whose nodes are its peers.", {
        since: "9.0",
        check: checkFabricId,
        refersTo: ["{fabric}"],
      }),
      digest: text("A checksum of all controllers' settings.", { output: true, volatile: true }),
    },
    id: "{id}",
    importExample: "evpn1",
    path: "/cluster/sdn/controllers/{id}",
    collection: "/cluster/sdn/controllers",
    fixed: { type: "evpn" },
    fetch: ({ id }, api) =>
      readOrList(api, api.get(apiPath`/cluster/sdn/controllers/${id}`), {
        find: async () => (await api.shared<Row[]>("/cluster/sdn/controllers")).find((row) => row.controller === id),
        needs: ["SDN.Audit", `/sdn/controllers/${id}`],
      }),
    validate({ peers = null, fabric = null }, report) {
      if (isKnown(peers) && isKnown(fabric) && isZero(peers) === isZero(fabric))
        report.error("Invalid peers", "Set exactly one of peers and fabric.", ["peers"]);
    },
  },
);

export const evpnControllerData = objectDataSource(evpnController, {
  description: "Reads the EVPN controller.",
  derive: (_, { fabric }) => ({ fabric: fabric ?? "" }),
});
