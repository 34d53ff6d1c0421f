import { expect, test } from "vitest";
import { PATIENT, pulumiStack, writesTo } from "../support/pulumi.ts";

test("declared resources live their life under Pulumi", PATIENT, async (context) => {
  const { stack, drover, sim, another } = await pulumiStack(context);
  const program =
    (more: object, options: (name: string) => object = () => ({})) =>
    () => {
      const user = new drover.User("user", { userId: "ci@pve" }, options("user"));
      const token = new drover.UserToken("token", { userId: user.userId, tokenName: "deploy" }, options("token"));
      new drover.Acl("acl", { path: "/vms", roleId: "PVEAuditor", tokenId: token.id }, options("acl"));
      const archive = { resourceId: "archive", path: "/srv/archive", ...more };
      new drover.StorageDirectory("storage", archive, options("storage"));
    };

  await stack.up(program({ nodes: ["pve2"], backups: { keepLast: 2 } }));
  expect(await sim.call("GET", "/access/acl")).toMatchObject([{ ugid: "ci@pve!deploy" }]);
  expect(await sim.call("GET", "/storage/archive")).toMatchObject({ nodes: "pve2", "prune-backups": "keep-last=2" });
  expect(stack.stored()).not.toContain("ci@pve!deploy=");

  expect((await stack.up(program({}))).actions).toEqual({ storage: "update" });
  const held = Object.keys(await sim.call<object>("GET", "/storage/archive"));
  expect(held.filter((key) => key === "nodes" || key === "prune-backups")).toEqual([]);
  expect((await stack.refresh()).actions).toEqual({});
  await stack.expectEmptyPreview();

  const [before, heir] = [stack.resources(), another()];
  sim.requests.length = 0;
  await heir.up(program({}, (name) => ({ import: before[name].id })));
  expect(writesTo(sim)).toEqual([]);
  await heir.destroy();
  expect(await sim.call("GET", "/access/users")).toMatchObject([{ userid: "root@pam" }]);
});
