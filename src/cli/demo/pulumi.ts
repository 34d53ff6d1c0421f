import { delimiter, dirname, join } from "node:path";
import manifest from "../../../package.json" with { type: "json" };
import { pluginPath } from "../../engines/pulumi/plugin-cache.ts";
import { ownExecutable } from "../files.ts";
import { obtainPulumi } from "../pulumi/tools.ts";
import { paint } from "../terminal.ts";
import { onStage, type Stage, showVms } from "./stage.ts";

/** The lines of Pulumi's output that tell the story. */
const NEWS =
  /^ [+~-] +drover:\S+ \S+ (created|updated|deleted)|^ +([+~-] )?\d+ (created|updated|deleted|unchanged)|^ +warning: (?!using pulumi-language)/;

export async function pulumiDemo(): Promise<void> {
  // Where the executable is a clone's dist/drover, Go can build what is missing.
  const options = { root: join(dirname(ownExecutable()), ".."), say: console.log };
  const program = await obtainPulumi("pulumi", options);
  const host = await obtainPulumi("pulumi-language-yaml", options);
  await onStage("pulumi-yaml", async (stage) => {
    const pulumi = (...args: string[]): Promise<string> => {
      stage.say(paint("cyan", `$ pulumi ${args.join(" ")}`));
      return stage.run(program, [...args, "--non-interactive", "--color=never"], NEWS);
    };
    isolate(stage, host);
    stage.heading(`A simulated Proxmox VE cluster listens at ${stage.sim.endpoint}`);
    stage.heading("Pulumi creates two VMs from examples/pulumi-yaml/Pulumi.yaml");
    await pulumi("stack", "init", "demo");
    await pulumi("up", "--yes", "--skip-preview");
    showVms(stage, await stage.run(program, ["stack", "output", "vms", "--json"]));
    stage.heading("Their disks grow while they run");
    await pulumi("up", "--yes", "--skip-preview", "--config", "diskSize=32G");
    stage.heading("The next preview is empty");
    await pulumi("preview", "--refresh", "--expect-no-changes");
    stage.heading("They are destroyed");
    await pulumi("destroy", "--yes", "--skip-preview");
  });
  console.log(`
${paint("bold", "To run the same program on a real cluster")} that has a cloud-init template with the guest agent:

   drover install
   export PROXMOX_VE_ENDPOINT=https://pve.example.com:8006/
   export PROXMOX_VE_API_TOKEN='user@pve!name=secret'
   cd examples/pulumi-yaml
   pulumi up --config template=YOUR_TEMPLATE`);
}

/** Gives Pulumi a home and a backend in the scratch folder, with this very executable as its one plugin. */
function isolate(stage: Stage, host: string): void {
  stage.linkExecutable(pluginPath(join(".home", "plugins"), "drover", manifest.version));
  Object.assign(stage.env, {
    PATH: [dirname(host), stage.env.PATH].join(delimiter),
    PULUMI_HOME: join(stage.folder, ".home"),
    PULUMI_BACKEND_URL: `file://${stage.folder.replaceAll("\\", "/")}`,
    PULUMI_CONFIG_PASSPHRASE: "demo",
    PULUMI_SKIP_UPDATE_CHECK: "true",
    PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
  });
}
