/** What Terraform and OpenTofu put in `TF_PLUGIN_MAGIC_COOKIE` when they start a provider. */
const TERRAFORM_COOKIE = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

/** One executable has three roles. Each loads only its own code, since the engines start it several times a run. */
async function main(): Promise<void> {
  if (process.env.TF_PLUGIN_MAGIC_COOKIE === TERRAFORM_COOKIE) {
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
