import { basename, dirname } from "node:path";
import { bridgePackage, droverPackage } from "../../compat/pulumi/packages.ts";
import { BRIDGE_VERSIONS } from "../../compat/pulumi/tokens.ts";
import { servePulumi } from "../../engines/pulumi/serve.ts";
import { catalog } from "../../provider/catalog.ts";
import { provider } from "../../provider/provider.ts";

/** Serves the package that the executable is named for. */
export function servePlugin(name: string, path: string, args: readonly string[]): Promise<void> {
  if (name === "drover") return servePulumi(provider, droverPackage(catalog), args);
  // The engine warns of a plugin that is older than the SDK, whose version the cache's folder is named for.
  const version = /-v(\d+\.\d+\.\d+.*)$/.exec(basename(dirname(path)))?.[1] ?? BRIDGE_VERSIONS.at(-1) ?? "";
  return servePulumi(provider, bridgePackage(catalog, version), args);
}
