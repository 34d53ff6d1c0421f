import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../src/cli/files.ts";
import { bundle, ROOT } from "./bundle.ts";

/** Writes the Pulumi SDK that the npm package exports to `dist/sdk/`. */
export async function writeSdk(): Promise<void> {
  const { provider } = await import("../src/provider/provider.ts");
  const { catalog } = await import("../src/provider/catalog.ts");
  const { droverPackage } = await import("../src/compat/pulumi/packages.ts");
  const { generateSdk } = await import("../src/engines/pulumi/sdk/generate.ts");
  const runtime = await bundle("cjs", "src/engines/pulumi/sdk/runtime.ts", ["@pulumi/pulumi"]);
  const files = {
    "runtime.cjs": runtime.replaceAll('require("@pulumi/pulumi")', 'require("./pulumi.cjs")'),
    "pulumi.cjs": readFileSync(join(ROOT, "scripts/npm/pulumi.cjs"), "utf8"),
    "executable.cjs": await bundle("cjs", "scripts/npm/executable.ts"),
    ...(await generateSdk(provider, droverPackage(catalog))),
  };
  for (const [name, text] of Object.entries(files)) {
    await replaceFile(join(ROOT, "dist", "sdk", name), (draft) => writeFileSync(draft, text));
  }
}
