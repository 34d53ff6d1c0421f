import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { parseTotpSecret, totpCode } from "../../src/pve/client/totp.ts";
import type { Values } from "../../src/schema/values.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { calls, connectTo } from "../support/client.ts";
import { simulator } from "../support/cluster.ts";

const LOGIN = "POST /access/ticket";
const logins = (sim: Simulator) => calls(sim).filter((call) => call === LOGIN).length;
const asRoot = (sim: Simulator, more: Values = {}) =>
  connectTo(sim, { api_token: null, username: "root@pam", password: sim.password, ...more });

function freezeDate(now = Date.now()) {
  vi.useFakeTimers({ toFake: ["Date"], now });
  onTestFinished(() => void vi.useRealTimers());
}

describe("a token", () => {
  it("needs no login, and works as it is pasted", async () => {
    const sim = await simulator();
    for (const api_token of [`${sim.token}\n`, `\uFEFF${sim.token}\r\n`, ` PVEAPIToken=${sim.token}`])
      await connectTo(sim, { api_token }).api.get("/version");
    expect(sim.requests.map(({ user }) => user)).toEqual(Array(3).fill("root@pam!test"));
  });

  it("that has worked outlasts a 401, and the write is made once", async () => {
    const sim = await simulator();
    const { api } = connectTo(sim);
    await api.get("/version");
    sim.faults.add({ kind: "error", path: "/pools", status: 401, message: "authentication failure", times: 1 });
    await api.write("POST", "/pools", { poolid: "a" });
    expect(await api.get("/pools")).toHaveLength(1);
  });

  it("is tried once when it is wrong, and the error names it without its secret", async () => {
    const sim = await simulator();
    const { api, log } = connectTo(sim, { api_token: null }, { PROXMOX_VE_API_TOKEN: "root@pam!test=marker" });

    const errors = [await api.get("/version").catch(String), await api.write("POST", "/pools").catch(String)];

    for (const error of errors)
      expect(error).toMatch(/login of root@pam!test: 401.*\nCheck api_token \(PROXMOX_VE_API/);
    expect([...errors, ...log].join()).not.toContain("marker");
    expect(sim.requests).toHaveLength(1);
  });
});

describe("a password", () => {
  it("logs in once for all who wait, and writes with the CSRF token", async () => {
    const sim = await simulator();
    const { api, log } = asRoot(sim, { username: "root", password: `${sim.password}\r\n` });

    await Promise.all(["a", "b", "c"].map((poolid) => api.write("POST", "/pools", { poolid })));

    expect([logins(sim), (await sim.call<unknown[]>("GET", "/pools")).length]).toEqual([1, 3]);
    expect(log.join()).not.toContain(sim.password);
  });

  it("logs in again when the ticket expires mid-run, and repeats the write once", async () => {
    const sim = await simulator();
    const { api } = asRoot(sim);
    await api.get("/version");
    sim.faults.expireTickets();

    await Promise.all(["a", "b", "c"].map((poolid) => api.write("POST", "/pools", { poolid })));

    expect([logins(sim), (await sim.call<unknown[]>("GET", "/pools")).length]).toEqual([2, 3]);
  });

  it("renews the ticket with itself after an hour", async () => {
    const sim = await simulator();
    freezeDate();
    const { api } = asRoot(sim);
    await api.get("/version");
    vi.advanceTimersByTime(61 * 60_000);

    await api.within(60_000).get("/version");

    expect(calls(sim)).toEqual([LOGIN, "GET /version", LOGIN, "GET /version"]);
    expect(sim.requests[2]?.params.password).toMatch(/^PVE:root@pam:/);
  });

  it("is tried once when it is wrong, and again after a lost reply", async () => {
    const sim = await simulator();
    const { api } = asRoot(sim, { password: "wrong" });
    for (const path of ["/version", "/nodes"])
      await expect(api.get(path)).rejects.toThrow("Check username and password");
    expect(logins(sim)).toBe(1);

    sim.faults.add({ kind: "lost-reply", path: "/access/ticket" });
    await asRoot(sim).api.write("POST", "/pools", { poolid: "a" });
    expect(calls(sim).slice(1)).toEqual([LOGIN, LOGIN, "POST /pools"]);
  });
});

describe("a ticket", () => {
  it("is used as it is, and says so when it has expired", async () => {
    const sim = await simulator();
    const grant = await sim.call<Values>("POST", "/access/ticket", { username: "root@pam", password: sim.password });
    const config = { auth_ticket: `${grant.ticket}\n`, csrf_prevention_token: `${grant.CSRFPreventionToken}\n` };
    const { api } = connectTo(sim, { api_token: null, ...config });

    await api.write("POST", "/pools", { poolid: "a" });
    sim.faults.expireTickets();

    await expect(api.get("/version")).rejects.toThrow("Check auth_ticket: a ticket lasts two hours");
    expect([api.user, logins(sim)]).toEqual(["root@pam", 0]);
  });
});

describe("a second factor", () => {
  // RFC 6238's secret, and its codes at 1234567890 s.
  const SECRET = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ";
  const CODE = "005924";

  async function enrolled() {
    const sim = await simulator();
    freezeDate(1_234_567_890_000);
    const totp = `otpauth://totp/root?secret=${SECRET}`;
    await sim.call("POST", "/access/tfa/root@pam", { type: "totp", description: "phone", totp, value: CODE });
    return sim;
  }

  it("gives the codes of RFC 6238, from a secret in any spelling", () => {
    for (const text of [
      SECRET,
      "gezd gnbv gy3t qojq gezd gnbv gy3t qojq\n",
      `otpauth://totp/a?secret=${SECRET}&digits=6`,
    ])
      expect([59, 1_234_567_890].map((s) => totpCode(parseTotpSecret(text) ?? Buffer.of(), s * 1000))).toEqual([
        "287082",
        CODE,
      ]);
  });

  it.for([{ otp: CODE }, { totp_secret: SECRET }])(
    "serves a plan and then several more runs from %o",
    async (factor) => {
      const sim = await enrolled();
      const env = { XDG_CACHE_HOME: scratchFolder() };
      const config = { api_token: null, username: "root@pam", password: sim.password, ...factor };

      for (let run = 0; run < 4; run++) await connectTo(sim, config, env).api.get("/version");

      const folder = join(env.XDG_CACHE_HOME, "drover/tickets");
      expect(readdirSync(folder).map((file) => readFileSync(join(folder, file)).includes("PVE:"))).toEqual([false]);
      await expect(connectTo(sim, { ...config, password: "wrong" }, env).api.get("/version")).rejects.toThrow("401");
    },
  );

  it("takes the next code when the present one is spent", async () => {
    const sim = await enrolled();
    await asRoot(sim, { otp: CODE }).api.get("/version");
    await expect(asRoot(sim, { otp: CODE }).api.get("/version")).rejects.toThrow("the one-time code was refused");
    await expect(asRoot(sim).api.get("/version")).rejects.toThrow(/needs a second factor\nSet totp_secret/);
    expect(await asRoot(sim, { totp_secret: SECRET }).api.version()).toMatchObject({ major: 9 });
  });
});
