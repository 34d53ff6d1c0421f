import { badParams } from "../../core/errors.ts";
import { listOf, nodeName, storageId } from "../../core/formats.ts";
import { flag } from "../../core/params.ts";
import { type Area, anyUser, get } from "../../core/route.ts";
import { bit, splitList } from "../../core/text.ts";
import { isActive } from "../../model/activation.ts";
import type { Storage } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import { defaultFormat } from "../../model/volumes.ts";
import { contentRoutes } from "./content.ts";
import { bringVolumes, definitionRoutes } from "./definitions.ts";
import { fileRoutes } from "./files.ts";
import { contentType, maySee } from "./options.ts";

function statusOf({ node }: Job, storage: Storage): { total: number; used: number } & Record<string, unknown> {
  const enabled = storage.isEnabledOn(node.name);
  const active = isActive(storage, node.name);
  const { total, used } = active ? storage.usage(node.name) : { total: 0, used: 0 };
  return {
    type: storage.type,
    content: storage.content.join(","),
    shared: bit(storage.shared),
    enabled: bit(enabled),
    active: bit(active),
    total,
    used,
    avail: total - used,
  };
}

function formatsOf({ cluster }: Job, storage: Storage): Record<string, unknown> {
  const supported = storage.traits.formats.toSorted();
  const preferred = defaultFormat(storage);
  return {
    format: [Object.fromEntries(supported.map((format) => [format, 1])), preferred],
    formats: cluster.pve === 9 ? { supported, default: preferred } : undefined,
  };
}

const list = get(
  "/nodes/{node}/storage",
  {
    allow: anyUser,
    privileged: true,
    params: { storage: storageId, content: listOf(contentType), enabled: flag, target: nodeName, format: flag },
  },
  (call, { storage: id, content, enabled, target, format }) => {
    const here = call.node.name;
    const holds = (storage: Storage): boolean =>
      storage.isEnabledOn(here) && splitList(content).some((type) => storage.content.includes(type));
    const found = [...call.cluster.storages.values()]
      .filter((storage) => (id ?? storage.id) === storage.id)
      .filter((storage) => content === undefined || holds(storage));
    if (id && found.length === 0) badParams({ storage: "No such storage." });
    const other = target === here || target === "localhost" ? undefined : target;
    return found
      .filter((storage) => call.caller.canAny(`/storage/${storage.id}`, "Datastore.Audit", "Datastore.AllocateSpace"))
      .filter((storage) => !enabled || storage.options.disable !== "1")
      .filter((storage) => !other || (storage.shared && storage.isOn(here) && storage.isOn(other)))
      .map((storage) => {
        const status = statusOf(call, storage);
        const usage = status.total ? { used_fraction: status.used / status.total } : {};
        return {
          storage: storage.id,
          ...status,
          ...usage,
          ...(format && status.total ? formatsOf(call, storage) : {}),
        };
      });
  },
);

export const storageArea: Area = {
  routes: [
    list,
    get("/nodes/{node}/storage/{storage}/status", { allow: maySee, privileged: true }, (call, { storage }) =>
      statusOf(call, call.cluster.storages.get(storage) ?? badParams({ storage: "No such storage." })),
    ),
    ...contentRoutes,
    ...fileRoutes,
    ...definitionRoutes,
  ],
  nodeJoined: bringVolumes,
};
