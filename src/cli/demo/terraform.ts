import { join } from "node:path";
import manifest from "../../../package.json" with { type: "json" };
import { builtExample } from "../built.ts";
import { EXE } from "../files.ts";
import { SOURCE } from "../install/peers.ts";
import { paint } from "../terminal.ts";
import { findTool, obtainTool, PLATFORM, TOOLS, type ToolName } from "../tools.ts";
import { onStage, type Stage, showingTurns, showVms } from "./stage.ts";

/** The lines of an engine's output that tell the story. */
const NEWS =
  /^(Plan:|No changes|Warning: (?!Incomplete lock|The disks of)|(Apply|Destroy) complete|\S+: \w+ complete)|^ +~ \w+ += .* -> [^(]/;

/** In a roll the server's own view tells the story. */
const ROLL_NEWS = /^(Plan:|Apply complete)|^ +~ memory += /;

const BIGGER_DISK = "-var=disk_size=32G";
const BOTH_EDITS = [BIGGER_DISK, "-var=memory=4G"];

async function chooseEngine(wanted: ToolName | undefined): Promise<[ToolName, string]> {
  const name = wanted ?? "tofu";
  try {
    return [name, await obtainTool(name, console.log)];
  } catch (error) {
    const other = wanted ? undefined : findTool("terraform");
    if (other) return ["terraform", other];
    throw error;
  }
}

export async function terraformDemo(wanted: ToolName | undefined): Promise<void> {
  const [name, program] = await chooseEngine(wanted);
  await onStage("demo", async (stage) => {
    const showing = (news: RegExp, args: readonly string[]): Promise<string> => {
      stage.say(paint("cyan", `$ ${name} ${args.join(" ")}`));
      return stage.run(program, [...args, "-no-color"], news);
    };
    const engine = (...args: string[]): Promise<string> => showing(NEWS, args);
    offerProvider(stage);
    stage.heading(`A simulated Proxmox VE cluster listens at ${stage.sim.endpoint}`);
    stage.heading(`${TOOLS[name].title} creates two VMs from examples/demo/main.tf`);
    stage.say(...(/^resource .*?^\}/ms.exec(builtExample("demo")["main.tf"] ?? "")?.[0].split("\n") ?? []), "");
    await engine("init");
    await engine("apply", "-auto-approve");
    showVms(stage, await stage.run(program, ["output", "-json", "vms"]));
    stage.heading("Their disks grow while they run");
    await engine("apply", "-auto-approve", BIGGER_DISK);
    stage.heading("More memory takes a restart, which rolls through their group one VM at a time");
    await showingTurns(stage, () => showing(ROLL_NEWS, ["apply", "-auto-approve", ...BOTH_EDITS]));
    stage.heading("The next plan is empty");
    await engine("plan", "-detailed-exitcode", ...BOTH_EDITS);
    stage.heading("They are destroyed");
    await engine("destroy", "-auto-approve", ...BOTH_EDITS);
  });
  console.log(`
${paint("bold", "To apply the same file to a real cluster")} that has a cloud-init template with the guest agent,
in an empty folder (in a clone, the program is dist/drover):

   drover install
   export PROXMOX_VE_ENDPOINT=https://pve.example.com:8006/
   export PROXMOX_VE_API_TOKEN='user@pve!name=secret'
   drover demo --print > main.tf
   ${name} init && ${name} apply -var template=YOUR_TEMPLATE`);
}

/** Lets the engine find this very executable, and nothing of the user's own set-up. */
function offerProvider(stage: Stage): void {
  stage.linkExecutable(join(".mirror", SOURCE, manifest.version, PLATFORM, `terraform-provider-proxmox${EXE}`));
  const config = stage.write(".demo.tfrc", `provider_installation {\n  filesystem_mirror { path = "./.mirror" }\n}\n`);
  Object.assign(stage.env, {
    TF_CLI_CONFIG_FILE: config,
    TF_IN_AUTOMATION: "1",
    TF_INPUT: "0",
    CHECKPOINT_DISABLE: "1",
  });
}
