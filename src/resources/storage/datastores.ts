import { listDataSource } from "../../objects/index.ts";
import { decimal, field, flag, integer, object, text, textSet, types } from "../../schema/attributes.ts";

const datastore = {
  id: text("The storage's name.", { api: "storage", required: true }),
  node_name: text("The node that was asked.", { api: false, required: true }),
  type: text("Its type, such as `dir` or `lvmthin`.", { required: true }),
  content_types: textSet("What it may hold.", { api: "content", output: true, serverDefault: [] }),
  active: flag("Whether it is reachable.", { serverDefault: false }),
  enabled: flag("Whether it is switched on for this node.", { serverDefault: false }),
  shared: flag("Whether all nodes see the same contents.", { serverDefault: false }),
  space_total: integer("Its size in bytes.", { api: "total", serverDefault: 0 }),
  space_used: integer("The bytes in use.", { api: "used", serverDefault: 0 }),
  space_available: integer("The bytes that are free.", { api: "avail", serverDefault: 0 }),
  space_used_fraction: decimal("The part in use, from 0 to 1.", { api: "used_fraction", serverDefault: 0 }),
};

export const datastores = listDataSource({
  description: "Lists a node's storages and how full they are.",
  path: "/nodes/{node_name}/storage",
  item: { attributes: datastore },
  sortBy: "storage",
  attributes: {
    node_name: text("The node to ask.", { required: true }),
    filters: object("Narrows the list.", {
      id: text("Only the storage of this name."),
      content_types: textSet("Only enabled storages that may hold one of these."),
      target: text("Only shared storages that this other node has too."),
    }),
    datastores: field(types.list(types.object(datastore)), "The storages, sorted by name.", { computed: true }),
  },
  params: ({ filters }) => ({
    storage: filters?.id ?? undefined,
    target: filters?.target ?? undefined,
    content: filters?.content_types?.join(",") || undefined,
  }),
  result: (items, { node_name }) => ({ datastores: items.map((item) => ({ ...item, node_name })) }),
});
