import { MAGIC_COOKIE } from "../engines/terraform/cookie.ts";

/** One executable has three roles. Each loads only its own code, since the engines start it several times a run. */
async function main(): Promise<void> {
  if (process.env.TF_PLUGIN_MAGIC_COOKIE === MAGIC_COOKIE) {
    const { serveTerraform } = await import("../engines/terraform/serve.ts");
    const { provider } = await import("./provider.ts");
    const { builtSchemas } = await import("./built.ts");
    return serveTerraform(provider, builtSchemas);
  }
  const { runCommandLine } = await import("./program.ts");
  return runCommandLine(process.argv);
}

main().catch((error: unknown) => {
  console.error(error);
  process.exit(1);
});
