// A secret of a few characters is also an everyday word or number.
import { expect, it } from "vitest";
import { redact } from "../../src/engines/core/secrets.ts";
import { driver } from "../support/driver.ts";

it.each([
  ["x7q", "invalid password 'x7q'", "invalid password '(sensitive)'"],
  ["1234", '{"cipassword":"1234","vmid":1234}', '{"cipassword":"(sensitive)","vmid":1234}'],
  ["a+b", "failed: user=ops&password=a%2Bb&x=1", "failed: user=ops&password=(sensitive)&x=1"],
  ["pin", "env: invalid format - DOOR=pin", "env: invalid format - DOOR=(sensitive)"],
  ["(.*", "bad token: (.*", "bad token: (sensitive)"],
  ["pve", "Node 'pve' is offline\nvalue 'pve' is too short", "Node 'pve' is offline\nvalue '(sensitive)' is too short"],
])("hides %j in %j", (secret, text, clean) => expect(redact(text, [secret])).toBe(clean));

it.each([
  ["100", "The password of VM 100 cannot be compared"],
  ["pve", "root@pve!token needs VM.Audit on /nodes/pve"],
  ["1", "scsi0: local:1,ssd=1"],
  ["1", "key=1.5, value '10'"],
  ["true", "To send the password, set insecure = true."],
  ["is", "password: is too short"],
  ["", "password='' is empty"],
])("leaves %j in %j, where hiding it would give it away", (secret, text) => expect(redact(text, [secret])).toBe(text));

it("hides a short password that the server repeats", async () => {
  const cluster = await driver();
  cluster.sim.faults.add({ kind: "error", path: "*/config", method: "PUT", message: "cipassword 'pve' is too short" });
  const config = { node: "pve", clone: { name: "debian" }, cloud_init: { password: "pve" } };
  const { text } = await cluster.resource("proxmox_vm").applyFailing(config);
  expect(text).toContain("cipassword '(sensitive)' is too short");
  expect(text.match(/\(sensitive\)/g)).toHaveLength(1);
});
