import { expect, it } from "vitest";
import { describeEngines } from "../support/engine.ts";

describeEngines("TF_LOG=DEBUG", (engine) => {
  it("shows each request, and no secret", async () => {
    const work = await engine.workspace({ env: { TF_LOG: "DEBUG" } });
    const { stderr } = await work.apply(`resource "proxmox_virtual_environment_user" "a" {
      user_id  = "a@pve"
      password = "open-sesame-42"
    }`);
    expect(stderr).toMatch(/\[DEBUG\] provider\..*POST .*\/access\/users/);
    expect(stderr).not.toContain("open-sesame-42");
    expect(stderr).not.toContain(work.sim.token.split("=")[1]);
  });
});
