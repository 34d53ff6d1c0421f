import { type Command, Option } from "commander";
import type { ToolName } from "./tools.ts";

const EXAMPLES = `
Examples:
  drover demo                      With OpenTofu, which is fetched if it is not installed
  drover demo --engine terraform   With Terraform
  drover demo --pulumi             With Pulumi
  drover demo --print > main.tf    Save its configuration, to start your own from

The demo talks only to its own simulator, whatever PROXMOX_VE_ENDPOINT says.`;

export function register(program: Command): void {
  program
    .command("demo")
    .description("create, change and destroy two VMs on a simulated cluster, with a real engine")
    .addOption(new Option("--engine <name>", "the engine to run").choices(["tofu", "terraform"]))
    .addOption(new Option("--pulumi", "run Pulumi instead").conflicts(["engine", "print"]))
    .option("--print", "print the configuration instead of running it")
    .addHelpText("after", EXAMPLES)
    .action(demo);
}

interface Options {
  readonly engine?: ToolName;
  readonly pulumi?: boolean;
  readonly print?: boolean;
}

async function demo({ engine, pulumi, print }: Options): Promise<void> {
  if (pulumi) return (await import("./demo/pulumi.ts")).pulumiDemo();
  if (print) return void process.stdout.write((await import("./built.ts")).builtExample("demo")["main.tf"] ?? "");
  await (await import("./demo/terraform.ts")).terraformDemo(engine);
}
