// How soon `drover sim` is ready, and what a large fleet costs it in memory and in the time of one config read.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { Agent, get } from "node:https";
import { join } from "node:path";
import { EXECUTABLE, paired, printTable, scratchFolder } from "./support/measure.ts";

const [SMALL, LARGE] = [50, 5000];
const ROUNDS = 11;
const READS = 200;

async function serve(cluster: string) {
  const started = performance.now();
  const child = spawn(EXECUTABLE, ["sim", "--json", "--cluster", cluster], { stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(child, "close");
  const [line] = await Promise.race([once(child.stdout, "data"), closed]);
  const ready = performance.now() - started;
  const { endpoint, token } = JSON.parse(String(line));
  const agent = new Agent({ keepAlive: true, rejectUnauthorized: false });
  const read = async (vmid: number): Promise<void> => {
    const url = `${endpoint}api2/json/nodes/pve/qemu/${vmid}/config`;
    const [reply] = await once(get(url, { agent, headers: { Authorization: `PVEAPIToken=${token}` } }), "response");
    if (reply.statusCode !== 200) throw new Error(`${url} answered ${reply.statusCode}`);
    await once(reply.resume(), "end");
  };
  const megabytes = (): number => Number(execFileSync("ps", ["-o", "rss=", "-p", String(child.pid)])) / 1000;
  return { ready, read, megabytes, stop: () => child.kill() && closed };
}

async function fleet(count: number) {
  const file = join(scratchFolder(), "cluster.json");
  const config = { name: "vm-{vmid}", memory: 2048, scsi0: "local-lvm:8", net0: "virtio,bridge=vmbr0" };
  writeFileSync(file, JSON.stringify({ extends: "lab", guests: [{ vmid: 100, count, config }] }));
  const sim = await serve(file);
  const timeOfRead = async (): Promise<number> => {
    const started = performance.now();
    for (let index = 0; index < READS; index++) await sim.read(100 + Math.floor((index * count) / READS));
    return (performance.now() - started) / READS;
  };
  return { ...sim, timeOfRead };
}

const [ready = 0] = await paired(ROUNDS, [
  async () => {
    const sim = await serve("lab");
    await sim.stop();
    return sim.ready;
  },
]);
const [small, large] = [await fleet(SMALL), await fleet(LARGE)];
const [few = 0, many = 0] = await paired(ROUNDS, [small.timeOfRead, large.timeOfRead]);
printTable([
  ["", "Measured", "Target"],
  ["Ready, as lab", `${ready.toFixed(0)} ms`, "under 500 ms"],
  [`Ready, with ${LARGE} VMs`, `${large.ready.toFixed(0)} ms`, ""],
  [`Memory with ${LARGE} VMs`, `${large.megabytes().toFixed(0)} MB`, "under 500 MB"],
  [`A config read among ${SMALL}`, `${few.toFixed(2)} ms`, ""],
  [`A config read among ${LARGE}`, `${many.toFixed(2)} ms`, "the same"],
]);
await Promise.all([small.stop(), large.stop()]);
