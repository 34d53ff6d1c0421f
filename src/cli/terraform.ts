import { type Release, releaseAt } from "../compat/releases/version.ts";
import { encodeSchemas, type Schemas } from "../engines/terraform/schema.ts";
import { serveTerraform } from "../engines/terraform/serve.ts";
import { provider } from "../provider/provider.ts";
import { byKind } from "../schema/resource.ts";
import { builtSchemas } from "./built.ts";

/** Serves Terraform or OpenTofu. The script that `drover install` writes passes on the path that the engine started. */
export function serve(): Promise<void> {
  const release = releaseAt(process.env.DROVER_STARTED_AS ?? process.argv0);
  return release ? standIn(release) : serveTerraform(provider, builtSchemas);
}

async function standIn(release: Release): Promise<void> {
  const viewed = await (await import("../compat/releases/index.ts")).asRelease(provider, release);
  const changed = <T>(all: Readonly<Record<string, T>>, before: Readonly<Record<string, T>>): Record<string, T> =>
    Object.fromEntries(Object.entries(all).filter(([name, each]) => each !== before[name]));
  // Protobuf merges messages that follow each other, so only what differs from the built schema is encoded now.
  const schemas = async (): Promise<Schemas | undefined> => {
    const built = builtSchemas();
    const patch = await encodeSchemas({
      ...viewed,
      ...byKind(() => ({})),
      attributes: changed(viewed.attributes, provider.attributes),
      resources: changed(viewed.resources, provider.resources),
      dataSources: changed(viewed.dataSources, provider.dataSources),
    });
    return built && { ...built, provider: Buffer.concat([built.provider, patch.provider]) };
  };
  return serveTerraform(viewed, schemas);
}
