import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import type { LoggedRequest, Simulator } from "../../src/simulator/index.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { simulator } from "../support/cluster.ts";
import { cleanEnv, executable, ROOT, start, writeFiles } from "../support/programs.ts";

const LAB = ["--bridge=vmbr0", "--template=9000", "--archive=local:vztmpl/tiny.tar.gz"];
const neighbour = (vmid: number) => ({ vmid, running: true, config: { name: "drover-test-vm", scsi0: "local-lvm:1" } });
const lab = (...vmids: number[]) => simulator({ cluster: { extends: "lab", guests: vmids.map(neighbour) } });
const writes = (sim: Simulator) =>
  sim.requests.filter(({ method, path }) => method !== "GET" && path !== "/access/ticket");

async function suite(args: string[], env: Record<string, string | undefined> = {}) {
  await executable();
  const temporary = scratchFolder();
  const script = [join(ROOT, "scripts/run.mjs"), "test/cluster/main.ts", ...args];
  const running = start(process.execPath, script, { env: { ...cleanEnv(), TMPDIR: temporary, ...env } });
  return { ...running, folders: () => readdirSync(temporary).filter((name) => name.startsWith("drover-")) };
}

function against(sim: Simulator, args: string[], env = {}) {
  const place = [`--endpoint=${sim.endpoint}`, "--node=pve", "--storage=local-lvm", "--vm-ids=9100-9120"];
  const login = { PROXMOX_VE_API_TOKEN: sim.token, PROXMOX_VE_FINGERPRINT: sim.fingerprint };
  return suite([...place, ...args], { ...login, ...env });
}

/** Every guest with its config and power, and all that the storages hold. */
async function everything(sim: Simulator) {
  await sim.settle();
  const rows = await sim.call<{ id: string; node: string; status: string }[]>("GET", "/cluster/resources?type=vm");
  const guests = rows.map(async ({ id, node, status }) => [
    id,
    status,
    await sim.call("GET", `/nodes/${node}/${id}/config`),
  ]);
  const stored = ["local", "local-lvm", "shared1"].map(async (storage) =>
    (await sim.call<{ volid: string }[]>("GET", `/nodes/pve/storage/${storage}/content`)).map(({ volid }) => volid),
  );
  return Promise.all([...guests, ...stored]);
}

/** The VMID whose guest, disk or file a request changes. */
function subjectOf({ path, params }: LoggedRequest) {
  const named = /\/(?:qemu|lxc)\/(\d+)|(?:vm|subvol|drover)-(\d+)-/.exec(`${path} ${params.filename}`);
  return Number(params.newid ?? named?.[1] ?? named?.[2] ?? params.vmid);
}

describe("the suite for real clusters", () => {
  it("passes, writes only within its range, and leaves the cluster as it was", async () => {
    const sim = await lab(100, 9099, 9121);
    const before = await everything(sim);
    const run = await against(sim, LAB);
    const { code, stdout, stderr } = await run.exit;
    expect(stdout + stderr).toContain("26 passed, 0 failed, 0 skipped");
    expect(writes(sim).length).toBeGreaterThan(30);
    expect(writes(sim).filter((each) => !(subjectOf(each) >= 9100 && subjectOf(each) <= 9120))).toEqual([]);
    expect([code, await everything(sim), run.folders()]).toEqual([0, before, []]);
  });

  it("uses its own simulator when no cluster is named, whatever the variables say", async () => {
    const sim = await simulator();
    const env = { PROXMOX_VE_ENDPOINT: sim.endpoint, PROXMOX_VE_API_TOKEN: sim.token, PROXMOX_VE_INSECURE: "true" };
    const { code, stdout } = await (await suite(["--only=cloud-init"], env)).exit;
    expect([code, stdout, sim.requests]).toEqual([0, expect.stringMatching(/uses the simulator.* 0 failed/s), []]);
  });

  it("refuses a range that holds a guest, a disk or a file, and names them", async () => {
    const sim = await lab(9120);
    await sim.call("POST", "/nodes/pve/storage/local-lvm/content", { vmid: 9101, filename: "vm-9101-a", size: "1G" });
    sim.putFile("local:iso/drover-9102-a.iso", Buffer.alloc(1));
    const login = { PROXMOX_VE_API_TOKEN: undefined, PROXMOX_VE_USERNAME: "root", PROXMOX_VE_PASSWORD: sim.password };
    const { code, stderr } = await (await against(sim, [], login)).exit;
    expect(stderr).toMatch(/9100-9120 is not empty.*guest 9120 on pve.*vm-9101-a.*drover-9102-a.iso/s);
    expect([code, writes(sim)]).toEqual([1, []]);
  });

  it("sends nothing to a server that it does not trust, and trusts a named authority", async () => {
    const [sim, folder] = [await simulator(), scratchFolder()];
    for (const fingerprint of [undefined, "00".repeat(32)]) {
      const { code, stderr } = await (await against(sim, [], { PROXMOX_VE_FINGERPRINT: fingerprint })).exit;
      expect([code, stderr, sim.requests]).toEqual([
        1,
        expect.stringContaining(`--fingerprint ${sim.fingerprint}`),
        [],
      ]);
    }
    writeFiles(folder, { "ca.pem": sim.certificate });
    const { stderr } = await (await against(sim, ["--ca-file=ca.pem", "--vm-ids=9100-9101"], { INIT_CWD: folder }))
      .exit;
    expect(stderr).toContain("The tests need 8 VMIDs");
  });

  it.for([
    [["--node=pve"], "also needs --endpoint, --storage, --vm-ids"],
    [["--vm-ids=9120-9100"], "the lowest and the highest VMID"],
  ] as const)("refuses %j", async ([args, message]) => {
    expect(await (await suite([...args])).exit).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  });

  it("cleans up after a failure, and spares a guest that someone else made meanwhile", async () => {
    const sim = await lab();
    sim.faults.add({ kind: "error", method: "POST", path: "*/qemu/9100/status/start", message: "no", times: "always" });
    const before = await everything(sim);
    const run = await against(sim, LAB);
    await expect.poll(() => writes(sim).length, { timeout: 120_000 }).toBeGreaterThan(0);
    await sim.call("POST", "/nodes/pve/qemu", { vmid: 9119, name: "theirs" });
    const { code, stdout } = await run.exit;
    expect(stdout).toMatch(/FAILED +create: apply.*FAILED +clean-up.*guest 9119 on pve.*9119 is not the suite's/s);
    await sim.call("DELETE", "/nodes/pve/qemu/9119");
    expect([code, await everything(sim), run.folders()]).toEqual([1, before, []]);
  });

  it("cleans up after Ctrl-C in the middle of a clone, however often it is pressed", async () => {
    const sim = await lab();
    sim.faults.add({ kind: "slow-task", method: "POST", path: "*/clone", ms: 200_000 });
    const before = await everything(sim);
    const run = await against(sim, LAB);
    await expect.poll(() => writes(sim).some(({ path }) => path.endsWith("/clone")), { timeout: 120_000 }).toBe(true);
    run.interrupt();
    await run.printed(/cleaning up/);
    run.interrupt();
    const { code, stdout } = await run.exit;
    expect(stdout).toMatch(/ok +clean-up/);
    expect([code, await everything(sim), run.folders()]).toEqual([130, before, []]);
  });
});
