import { MAGIC_COOKIE } from "../engines/terraform/cookie.ts";

/** Pulumi starts a plugin by a name of this form or, for `pulumi package add PATH`, with just its own address. */
function pulumiPlugin(): { name: string; path: string } | undefined {
  for (const path of [process.argv0, process.argv[1] ?? ""]) {
    const name = /(?:^|[\\/])pulumi-resource-(drover|proxmoxve)(?:\.exe)?$/.exec(path)?.[1];
    if (name) return { name, path };
  }
  return /^127\.0\.0\.1:\d+$/.test(process.argv.slice(2).join(" ")) ? { name: "drover", path: "" } : undefined;
}

/** One executable has three roles. Each loads only its own code, since the engines start it several times a run. */
async function main(): Promise<void> {
  if (process.env.TF_PLUGIN_MAGIC_COOKIE === MAGIC_COOKIE) return (await import("./terraform.ts")).serve();
  const plugin = pulumiPlugin();
  if (plugin) return (await import("./pulumi/plugin.ts")).servePlugin(plugin.name, plugin.path, process.argv.slice(2));
  const { runCommandLine } = await import("./program.ts");
  return runCommandLine(process.argv);
}

main().catch((error: unknown) => {
  console.error(error);
  process.exit(1);
});
