import { type Command, Option } from "commander";
import type { ToolName } from "./tools.ts";

const EXAMPLES = `
Examples:
  drover demo                      With OpenTofu, which is fetched if it is not installed
  drover demo --engine terraform   With Terraform
  drover demo --pulumi             With Pulumi

The demo talks only to its own simulator, whatever PROXMOX_VE_ENDPOINT says.`;

export function register(program: Command): void {
  program
    .command("demo")
    .description("create, change and destroy two VMs on a simulated cluster, with a real engine")
    .addOption(new Option("--engine <name>", "the engine to run").choices(["tofu", "terraform"]))
    .addOption(new Option("--pulumi", "run Pulumi instead").conflicts("engine"))
    .addHelpText("after", EXAMPLES)
    .action(async ({ engine, pulumi }: { engine?: ToolName; pulumi?: boolean }) =>
      pulumi
        ? (await import("./demo/pulumi.ts")).pulumiDemo()
        : (await import("./demo/terraform.ts")).terraformDemo(engine),
    );
}
