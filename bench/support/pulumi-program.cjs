// Runs `up` or `preview` on COUNT resources under Node, as an inline program, and prints the milliseconds that it took.
const pulumi = require("@pulumi/pulumi");
const { LocalWorkspace } = require("@pulumi/pulumi/automation");

const [command, stackName, count] = process.argv.slice(2);

const argsOf = (index) => ({
  name: `web-${index}`,
  vmId: 1000 + index,
  clone: { name: "debian", linked: true },
  cpu: { cores: 2 },
  memory: 256,
  networks: { net0: { bridge: "vmbr0", ipv4: "dhcp" } },
  cloudInit: { user: "ops" },
  power: "stopped",
});

async function program() {
  const { Vm } = stackName === "idle" ? {} : require("../..");
  for (let index = 0; index < Number(count); index++) {
    if (Vm) new Vm(`web-${index}`, argsOf(index));
    else new pulumi.CustomResource("idle:index:Vm", `web-${index}`, argsOf(index));
  }
}

async function main() {
  const stack = await LocalWorkspace.createOrSelectStack({ projectName: "bench", stackName, program });
  const started = performance.now();
  await (command === "up" ? stack.up() : stack.preview({ expectNoChanges: true }));
  console.log(performance.now() - started);
}

main();
