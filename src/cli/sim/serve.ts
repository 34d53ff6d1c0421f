import { openSync, writeSync } from "node:fs";
import { Problem } from "../../schema/diagnostics.ts";
import { type Fault, type LoggedRequest, type SimulatorOptions, startSimulator } from "../../simulator/index.ts";

interface Options extends SimulatorOptions {
  readonly fault?: readonly Fault[];
  readonly log?: string;
  readonly json?: boolean;
}

const SECRET = /password|secret|token$|key$|keyring|^otp$/i;

function logTo(file: string): (request: LoggedRequest) => void {
  const descriptor = file === "-" ? undefined : openSync(file, "a");
  return ({ params, ...request }) => {
    const shown = Object.entries(params).map(([key, value]) => [key, SECRET.test(key) ? "(hidden)" : value]);
    const line = JSON.stringify({ time: new Date(), ...request, params: Object.fromEntries(shown) });
    if (descriptor === undefined) console.error(line);
    else writeSync(descriptor, `${line}\n`);
  };
}

function explain(error: NodeJS.ErrnoException, { host, port }: Options): never {
  if (error.code === "EADDRINUSE" && port) {
    throw new Problem(`Cannot listen on port ${port} of ${host}`, "It may be in use. Omit --port to get a free one.");
  }
  if (error.syscall !== "listen" && error.syscall !== "getaddrinfo") throw error;
  throw new Problem(`Cannot listen on ${host}: ${error.message}`, "Check --host and --port.");
}

export async function serve(options: Options): Promise<void> {
  const onRequest = options.log === undefined ? () => {} : logTo(options.log);
  const sim = await startSimulator({ ...options, onRequest }).catch((error) => explain(error, options));
  for (const fault of options.fault ?? []) sim.faults.add(fault);
  const signalled = new Promise((resolve) => process.once("SIGINT", resolve).once("SIGTERM", resolve));
  const { endpoint, token, password } = sim;
  const others = Object.entries(sim.unjoined).map(
    ([name, node]) => [name, { endpoint: node.endpoint, token: node.token }] as const,
  );
  const unjoined = others.length > 0 ? Object.fromEntries(others) : undefined;
  if (options.json) console.log(JSON.stringify({ endpoint, token, password, unjoined }));
  else {
    const notes = others.map(([name, node]) => `# The unjoined node ${name} is at ${node.endpoint}\n`).join("");
    console.log(`export PROXMOX_VE_ENDPOINT='${endpoint}'
export PROXMOX_VE_API_TOKEN='${token}'
export PROXMOX_VE_INSECURE='true'
${notes}# The password of root@pam is ${password}. Ctrl-C stops the simulator.`);
  }
  await signalled;
  await sim.close();
}
