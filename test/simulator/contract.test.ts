import { describe, expect, test } from "vitest";
import { hasApiSchema } from "../support/api-schema.ts";
import { assertContract, contractViolations } from "../support/contract.ts";

const CONFIG = "/nodes/pve/qemu/100/config";
const faults = (method: string, path: string, params = {}, pve: 8 | 9 = 9) =>
  contractViolations([{ method, path, params }], pve).map((line) => line.slice(`${method} ${path}: `.length));

describe.skipIf(!hasApiSchema)("the contract check (needs ../shared/pve-api)", () => {
  test("accepts well-formed requests", () => {
    const params = { cores: "2", onboot: true, net0: "virtio=BC:24:11:00:00:01,firewall=on", scsi3: "local:1,ssd=1" };
    expect(faults("PUT", CONFIG, params)).toEqual([]);
    expect(faults("GET", "/nodes/pve/storage/local/content/local:iso/a.iso")).toEqual([]);
    expect(faults("POST", "/nodes/pve/qemu/100/agent/exec", { command: ["ls", "/"] })).toEqual([]);
  });

  test.each([
    [{ nosuch: "1" }, "nosuch: unknown parameter"],
    [{ onboot: "true" }, "onboot: 'true' is no boolean"],
    [{ cores: "0" }, "cores: 0 is out of range"],
    [{ bios: "uefi" }, "bios: 'uefi' is not in the enumeration"],
    [{ net0: "virtio,vlan=3" }, "net0: unknown option 'vlan'"],
    [{ scsi0: "local:1,cache=fast" }, "scsi0.cache: 'fast' is not in the enumeration"],
    [{ name: ["a", "b"] }, "name: a list for a single value"],
  ])("finds %j", (params, fault) => {
    expect(faults("PUT", CONFIG, params)).toEqual([fault]);
  });

  test("finds a wrong method and a missing parameter", () => {
    expect(faults("POST", "/nodes/pve/lxc/200/config")).toEqual(["no such endpoint"]);
    expect(faults("POST", "/pools")).toEqual(["poolid: missing"]);
  });

  test("holds each version to its own schema", () => {
    const request = { method: "GET", path: "/cluster/ha/rules", params: {} };
    expect(() => assertContract([request], 9)).not.toThrow();
    expect(() => assertContract([request], 8)).toThrow("no such endpoint");
  });
});
