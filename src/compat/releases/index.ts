/** Where a peer's releases conflict, a stand-in serves the one that the engine asked for. */
import type { Connection, DataSource } from "../../objects/connection.ts";
import type { ProviderType } from "../../schema/resource.ts";
import { mapValues } from "../../schema/values.ts";
import type { Era, LostOutputs } from "./era.ts";
import { isBefore, type Release } from "./version.ts";
import { View, viewResource } from "./view.ts";

type Provider = ProviderType<Connection>;

async function erasOf({ peer, version }: Release): Promise<Era[]> {
  const all = peer === "bpg" ? (await import("./bpg.ts")).bpgEras : (await import("./telmate.ts")).telmateEras;
  return all.filter(({ from = "0", before }) => !isBefore(version, from) && isBefore(version, before));
}

function withOutputs(present: DataSource, { outputs, derive }: LostOutputs): DataSource {
  return {
    ...present,
    attributes: { ...present.attributes, ...outputs },
    async read(config, op) {
      const found = await present.read(config, op);
      return { ...found, ...(await derive({ ...config, ...found }, op)) };
    },
  };
}

/** The provider as that release had it. What does not differ is the very same object as in `present`. */
export async function asRelease(present: Provider, release: Release): Promise<Provider> {
  const eras = await erasOf(release);
  const block = new View(eras.filter((era) => "provider" in era));
  return {
    ...present,
    attributes: block.attributes(present.attributes),
    configure: (config, host, report) => present.configure(block.configToPresent(config), host, report),
    resources: mapValues(present.resources, (load, name) => {
      const own = eras.flatMap((era) => ("resource" in era && era.resource === name ? era : []));
      return own.length > 0 ? async () => viewResource(await load(), own) : load;
    }),
    dataSources: mapValues(present.dataSources, (load, name) => {
      const own = eras.flatMap((era) => ("dataSource" in era && era.dataSource === name ? era : []));
      return own.length > 0 ? async () => own.reduce(withOutputs, await load()) : load;
    }),
  };
}
