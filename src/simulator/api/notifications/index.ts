import { fail } from "../../core/errors.ts";
import { configId, digest } from "../../core/formats.ts";
import { arrayOf, required } from "../../core/params.ts";
import { type Area, allOf, del, either, type Guard, get, needs, post, put, type Route } from "../../core/route.ts";
import { asSection, type Section } from "../../core/section-file.ts";
import type { Cluster } from "../../model/cluster.ts";
import { KINDS, type Kind } from "./kinds.ts";
import { listIn, notifications, originOf, pairOf, refuse, save } from "./store.ts";

const LOCK = "file-notifications_cfg";
const may = (...what: string[]): Guard =>
  either(...what.map((each) => needs("/mapping/notifications", `Mapping.${each}`)));
const modify = needs("/mapping/notifications", "Mapping.Modify");
/** A target makes the server contact other hosts. */
const modifyTarget = allOf(modify, either(needs("/", "Sys.Audit", "Sys.Modify"), needs("/", "Sys.AccessNetwork")));
const name = required(configId);

function rowOf(id: string, section: Section): Record<string, unknown> {
  const { type, password: _password, token: _token, secret, ...shown } = section;
  const names = secret && listIn(secret).map((entry) => `name=${pairOf(entry).name}`);
  return { ...shown, name: id, origin: originOf(id, section), secret: names };
}

function assertUnreferenced(cluster: Cluster, id: string): void {
  const users = [...notifications(cluster)].filter(([, { target }]) => listIn(target).includes(id));
  if (users.length > 0) refuse(400, `cannot delete '${id}', referenced by: ${users.map(([each]) => each).join(", ")}`);
}

function kindRoutes(type: string, kind: Kind): Route[] {
  const isMatcher = type === "matcher";
  const all = `/cluster/notifications/${isMatcher ? "matchers" : `endpoints/${type}`}`;
  const one = `${all}/{name}`;
  const allow = isMatcher ? modify : modifyTarget;
  const lists = { matcher: may("Modify", "Audit", "Use"), gotify: may("Audit"), webhook: may("Audit") }[type];
  const needed = Object.entries(kind.settings).filter(([key]) => kind.required.includes(key));
  const createParams = {
    ...kind.settings,
    ...Object.fromEntries(needed.map(([key, each]) => [key, required(each)])),
    name,
  };
  const deletable = Object.keys(kind.settings).filter(
    (key) => ![...kind.required, ...(kind.lasting ?? [])].includes(key),
  );
  const find = (cluster: Cluster, id: string): Section => {
    const section = notifications(cluster).get(id);
    return section?.type === type ? section : refuse(404, `${isMatcher ? "matcher" : "endpoint"} '${id}' not found`);
  };
  return [
    get(all, { privileged: true, allow: lists ?? may("Modify", "Audit") }, ({ cluster }) =>
      [...notifications(cluster)].filter(([, section]) => section.type === type).map((entry) => rowOf(...entry)),
    ),
    get(one, { privileged: true, allow: may("Modify", "Audit"), params: { name } }, ({ cluster }, { name: id }) => ({
      ...rowOf(id, find(cluster, id)),
      digest: notifications(cluster).digest,
    })),
    post(all, { allow, params: createParams }, ({ cluster }, { name: id, ...params }) =>
      cluster.locked(LOCK, () => {
        const file = notifications(cluster);
        if (file.has(id)) refuse(400, `Cannot create '${id}', an entity with the same name already exists`);
        save(file, id, { ...asSection(params), type });
      }),
    ),
    put(
      one,
      { allow, params: { ...kind.settings, name, digest, delete: arrayOf(configId) } },
      ({ cluster }, { name: id, digest: sent, delete: unset = [], ...params }) =>
        cluster.locked(LOCK, () => {
          const file = notifications(cluster);
          if (sent && sent !== file.digest) {
            refuse(400, "detected modified configuration - file changed by other user? Try again.");
          }
          for (const key of unset) if (!deletable.includes(key)) fail(`unknown variant \`${key}\``);
          const kept = Object.entries(find(cluster, id)).filter(([key]) => !unset.includes(key));
          save(file, id, { ...Object.fromEntries(kept), ...asSection(params) });
        }),
    ),
    del(one, { allow: modify, params: { name } }, ({ cluster }, { name: id }) =>
      cluster.locked(LOCK, () => {
        if (originOf(id, find(cluster, id)) === "user-created") assertUnreferenced(cluster, id);
        notifications(cluster).delete(id);
      }),
    ),
  ];
}

export const notificationsArea: Area = {
  routes: [
    ...Object.entries(KINDS).flatMap(([type, kind]) => kindRoutes(type, kind)),
    get("/cluster/notifications/targets", { privileged: true, allow: may("Modify", "Audit", "Use") }, ({ cluster }) =>
      [...notifications(cluster)]
        .filter(([, { type }]) => type !== "matcher")
        .map(([id, section]) => {
          const { type, comment, disable } = section;
          return { name: id, type, comment, disable, origin: originOf(id, section) };
        }),
    ),
  ],
};
