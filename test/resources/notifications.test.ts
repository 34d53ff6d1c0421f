import { describe, expect, it } from "vitest";
import { notifications } from "../../src/simulator/api/notifications/store.ts";
import { driver } from "../support/driver.ts";
import { tofu } from "../support/engine.ts";
import { describeLifeCycle, sample } from "../support/generated-life-cycle.ts";

const common = { name: "renamed", comment: "Night shift", enabled: sample(false, { holds: { disable: 1 } }) };
const mail = {
  ...common,
  mailto: sample(["a@lab.test", "b@lab.test"]).or(null, { with: { mailto_users: ["root@pam"] } }),
  author: "The lab",
  from_address: "other@lab.test",
};
const base64 = (text: string) => Buffer.from(text).toString("base64");
/** What the server holds, with the secrets that it never tells. */
const view = async (sim, { name }) => notifications(sim.cluster).get(name);

describeLifeCycle("proxmox_notification_target_sendmail", {
  config: { name: "ops", mailto: ["ops@lab.test"] },
  samples: mail,
});

describeLifeCycle("proxmox_notification_target_smtp", {
  config: { name: "relay", mailto: ["ops@lab.test"], server: "mail.lab.test", from_address: "pve@lab.test" },
  samples: {
    ...mail,
    server: "192.0.2.25",
    port: 2525,
    mode: "starttls",
    password: sample("first\n", { with: { username: "pve" }, holds: { username: "pve", password: "first" } }),
    password_wo: sample("second", { with: { username: "pve", password_wo_version: 1 }, holds: { password: "second" } }),
  },
  view,
});

describeLifeCycle("proxmox_notification_target_gotify", {
  config: { name: "phones", server: "https://gotify.lab.test", token: "first" },
  samples: {
    ...common,
    server: "https://push.lab.test",
    token: "second",
    token_wo: sample("third", { with: { token: null, token_wo_version: 1 }, holds: { token: "third" } }),
  },
  view,
});

const body = '{\n  "text": "{{ escape message }} ✓"\n}\n';
const hook = { name: "chat", url: "https://chat.lab.test/hook" };

describeLifeCycle("proxmox_notification_target_webhook", {
  config: hook,
  samples: {
    ...common,
    url: "https://chat.lab.test/{{ secrets.room }}",
    method: "put",
    body: sample(body, { holds: { body: base64(body) } }),
    headers: sample(
      { "X-A": "1, 2", Accept: "*/*" },
      { holds: { header: [`name=Accept,value=${base64("*/*")}`, `name=X-A,value=${base64("1, 2")}`] } },
    ),
    secrets: sample({ room: "a=b" }, { holds: { secret: [`name=room,value=${base64("a=b")}`] } }),
  },
  view,
});

describeLifeCycle("proxmox_notification_matcher", {
  config: { name: "backups" },
  samples: {
    ...common,
    targets: ["mail-to-root"],
    mode: "any",
    invert: sample(true, { holds: { "invert-match": 1 } }),
    match_severity: sample(["warning", "error"], { holds: { "match-severity": ["error,warning"] } }),
    match_field: sample(["exact:type=vzdump, fencing", "regex:hostname=^pve{1,2}"], {
      holds: { "match-field": ["exact:type=vzdump,fencing", "regex:hostname=^pve{1,2}"] },
    }),
    match_calendar: ["mon,fri 8:00-17:00", "sat 9-12"],
  },
});

describe("notifications", () => {
  it("see a webhook's secret go, and bring it back", async () => {
    const cluster = await driver();
    const target = await cluster.create("proxmox_notification_target_webhook", {
      ...hook,
      secrets: { a: "1", b: "2" },
    });
    const before = await view(cluster.sim, hook);
    await cluster.sim.call("PUT", "/cluster/notifications/endpoints/webhook/chat", { secret: ["name=a"] });
    expect((await target.apply()).action).toBe("update");
    expect(await view(cluster.sim, hook)).toEqual(before);
  });

  it("manage the built-in matcher by import, and reset it on destroy", async () => {
    const cluster = await driver();
    const matcher = await cluster.import("proxmox_notification_matcher", "default-matcher");
    await matcher.apply({ name: "default-matcher", enabled: false });
    await matcher.destroy();
    expect(await cluster.sim.call("GET", "/cluster/notifications/matchers")).toMatchObject([{ origin: "builtin" }]);
    expect((await cluster.data("proxmox_notification_targets")).targets).toMatchObject([
      { name: "mail-to-root", type: "sendmail", enabled: true, origin: "builtin" },
    ]);
  });

  it("refuse a target that reaches no one at plan", async () => {
    const target = (await driver()).resource("proxmox_notification_target_sendmail");
    expect((await target.planFailing({ name: "ops", mailto: [] })).text).toContain("no recipient");
  });

  it("need more than Mapping.Modify for a target", async () => {
    const cluster = await driver();
    const { sim, env } = cluster;
    const { value } = await sim.call("POST", "/access/users/root@pam/token/narrow");
    await sim.call("PUT", "/access/acl", { path: "/mapping", roles: "PVEMappingAdmin", tokens: "root@pam!narrow" });
    env.PROXMOX_VE_API_TOKEN = `root@pam!narrow=${value}`;
    await cluster.create("proxmox_notification_matcher", { name: "all" });
    const { text } = await cluster.resource("proxmox_notification_target_webhook").applyFailing(hook);
    expect(text).toContain("Permission check failed");
  });

  it("rename a target that a matcher uses in one run of a real engine", async () => {
    const work = await tofu.workspace();
    const hcl = (name: string) => `
      resource "proxmox_notification_target_webhook" "chat" {
        name    = "${name}"
        url     = "https://chat.lab.test/hook"
        secrets = { token = "hush" }
      }
      resource "proxmox_notification_matcher" "errors" {
        name           = "errors"
        match_severity = ["error"]
        targets        = [proxmox_notification_target_webhook.chat.name, "mail-to-root"]
      }`;
    await work.apply(hcl("chat"));
    await work.sim.call("POST", "/cluster/notifications/matchers", { name: "own", target: ["chat", "mail-to-root"] });
    await work.apply(hcl("talk"));
    const own = await work.sim.call("GET", "/cluster/notifications/matchers/own");
    expect(own.target).toEqual(["talk", "mail-to-root"]);
    const { target } = await work.sim.call("GET", "/cluster/notifications/matchers/errors");
    expect(target.sort()).toEqual(["mail-to-root", "talk"]);
    await work.expectEmptyPlan();
  });
});
