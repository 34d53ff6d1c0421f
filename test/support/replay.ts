/** Plays a recording against the simulator and compares the answers. `test/recordings/README.md` has the format. */
import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { formOf, rawRequest } from "./sim-http.ts";

const USAGE = "uptime cpu mem memhost disk diskread diskwrite netin netout";
const VARYING_NUMBERS = new Set(
  `${USAGE} pid pstart starttime endtime timestamp ctime snaptime next-run used avail total used_fraction swap`.split(
    " ",
  ),
);
const LAGGING = `${USAGE} name status template maxcpu maxmem maxdisk`.split(" ");
const FROM_QEMU = "blockstat diskread diskwrite proxmox-support running-machine running-qemu".split(" ");
const VARYING_TEXT: [RegExp, string][] = [
  [/UPID:([^:]+):\w{8}:\w{8,9}:\w{8}:/g, "UPID:$1:<ids>:"],
  [/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, "<uuid>"],
  [/([0-9A-F]{2}:){31}[0-9A-F]{2}/g, "<fingerprint>"],
  [/BC:24:11(:[0-9A-F]{2}){3}/gi, "<mac>"],
  [/02:AB(:[0-9A-F]{2}){4}/g, "<mac with the recorded mac_prefix>"],
  [/\b[0-9a-f]{40}\b/g, "<digest>"],
  [/ctime=\d+/g, "ctime=<time>"],
  [/\$5\$[\w./+]+\$[\w./]+/g, "<password hash>"],
  [/(failed to get address info for: \S+): .*/g, "$1"],
  [/\.tmp[._]\w+(\.\d+)?/g, ".tmp"],
  [/(<spool>|\/var\/tmp)\/pveupload-\w+/g, "<spooled file>"],
  [/\t\d{4}-\d\d-\d\d \d\d:.*/g, "\t<date>"],
  [/\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}/g, "<time>"],
  [/\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d/g, "<time of the backup>"],
  [/vzdumptmp\d+/g, "vzdumptmp"],
];
const SECRETS: Record<string, string> = { ticket: "<ticket>", CSRFPreventionToken: "<csrf-token>" };

function normalText(text: string, key: string) {
  const plain = VARYING_TEXT.reduce((result, [pattern, stand]) => result.replace(pattern, stand), text);
  return SECRETS[key] ?? (key === "content" ? plain.split(",").sort().join(",") : plain);
}

/** Replaces what varies from run to run, and keeps its JSON type in sight. */
function normal(value: unknown, path: string, key = ""): unknown {
  if (typeof value === "string") return normalText(value, key);
  if (typeof value === "number")
    return VARYING_NUMBERS.has(key) && (key === "snaptime" || !path.endsWith("/config")) ? "<number>" : value;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    const items = value.map((item) => normal(item, path));
    const ordered = path.endsWith("/log") || value.some((item) => item?.pos !== undefined);
    return ordered ? items : items.sort((a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b)));
  }
  const row: Record<string, unknown> = { ...value };
  if (/^(qemu|lxc)\/\d+$/.test(String(row.id))) for (const name of LAGGING) delete row[name];
  if (/^(node|storage)\//.test(String(row.id)) && "maxdisk" in row) row.maxdisk = typeof row.maxdisk;
  // Only the QEMU of some recordings reported on itself and its disks.
  if ("vmid" in row && "cpus" in row) for (const name of FROM_QEMU) delete row[name];
  if (row.content === "backup" || /\/dump\//.test(String(row.path))) row.size = typeof row.size;
  if ("full-tokenid" in row) row.value = typeof row.value;
  return Object.fromEntries(
    Object.keys(row)
      .sort()
      .map((name) => [name, normal(row[name], path, name)]),
  );
}

const dig = (body, dotted: string) => dotted.split(".").reduce((value, key) => value?.[key], body);

function multipart(params, { filename, text }) {
  const boundary = "recordedBoundary";
  const part = (disposition, value) =>
    `--${boundary}\r\nContent-Disposition: form-data; ${disposition}\r\n\r\n${value}\r\n`;
  const fields = Object.entries(params).map(([name, value]) => part(`name="${name}"`, value));
  const file = part(`name="filename"; filename="${filename}"\r\nContent-Type: application/octet-stream`, text);
  return { type: `multipart/form-data; boundary=${boundary}`, body: `${fields.join("")}${file}--${boundary}--\r\n` };
}

class Player {
  captured = {};
  logins = {};
  tokens = {};
  sim;
  options: ReplayOptions;

  constructor(sim, options: ReplayOptions) {
    this.sim = sim;
    this.options = options;
  }

  async credentials(as: string, at = "") {
    if (as === "anonymous") return {};
    if (as === "root-token") return { Authorization: `PVEAPIToken=${this.sim.token}` };
    if (as === "bad-token") return { Authorization: "PVEAPIToken=root@pam!test=00000000-0000-0000-0000-000000000000" };
    if (as.includes("!")) return { Authorization: `PVEAPIToken=${as}=${this.tokens[as]}` };
    const user = as.startsWith("root-ticket") ? "root@pam" : as;
    if (user === "root@pam" && !this.logins[at + user]) {
      await this.send({
        at,
        as: "anonymous",
        method: "POST",
        path: "/access/ticket",
        params: { username: user, password: this.sim.password },
      });
    }
    const { ticket = "", CSRFPreventionToken = "" } = this.logins[at + user] ?? {};
    return {
      Cookie: `PVEAuthCookie=${encodeURIComponent(ticket)}`,
      ...(as.endsWith("no-csrf") ? {} : { CSRFPreventionToken }),
    };
  }

  fill(text: string, encode = (value: string) => value) {
    const filled = text.replace(/\$\{(\w+)\}/g, (_, name) => encode(String(this.captured[name])));
    return Object.entries(this.options.substitute ?? {}).reduce(
      (result, [from, to]) => result.replaceAll(from, to),
      filled,
    );
  }

  async send(step) {
    const { as, at = "", method, path, params = {}, encoding, upload } = step;
    const values = JSON.parse(JSON.stringify(params), (_, value) =>
      typeof value === "string" ? this.fill(value) : value,
    );
    const inQuery = !encoding && (method === "GET" || method === "DELETE");
    let content = { type: "application/x-www-form-urlencoded", body: inQuery ? undefined : formOf(values) };
    if (encoding === "json") content = { type: "application/json", body: JSON.stringify(values) };
    if (upload) content = multipart(values, upload);
    const target = this.fill(path, encodeURIComponent).replaceAll(" ", "%20") + (inQuery ? `?${formOf(values)}` : "");
    const headers = { ...(await this.credentials(as, at)), "Content-Type": content.type };
    const reply = await rawRequest(at ? { endpoint: this.sim.unjoined[at].endpoint } : this.sim, method, target, {
      headers,
      body: content.body,
    });
    const data = reply.body?.data;
    if (data?.ticket) this.logins[at + data.username] = data;
    if (data?.["full-tokenid"]) this.tokens[data["full-tokenid"]] = data.value;
    return reply;
  }

  async exitStatus(upid: string) {
    const node = upid.split(":")[1] ?? "";
    const server = this.sim.unjoined?.[node] ?? this.sim;
    const path = `/nodes/${node}/tasks/${encodeURIComponent(upid)}/status`;
    for (;;) {
      const data = await (server.call?.("GET", path) ??
        this.send({ as: "root-token", method: "GET", path }).then(({ body }) => body.data));
      if (data.status === "stopped") return data.exitstatus;
      await delay(Math.max(1, 20 * this.options.timeScale));
    }
  }

  async play(step) {
    const { timeScale } = this.options;
    if (step.sleep) await delay(step.sleep * 1000 * timeScale);
    let reply = await this.send(step);
    const reached = () => Object.entries(step.until ?? {}).every(([path, value]) => dig(reply.body, path) === value);
    for (let tries = 0; !reached() && tries < 60; tries++) {
      await delay(500 * timeScale);
      reply = await this.send(step);
    }
    for (const [name, path] of Object.entries(step.capture ?? {})) this.captured[name] = dig(reply.body, String(path));
    const isTask = String(reply.body?.data).startsWith("UPID:") && step.await !== false;
    return { ...reply, task: isTask ? { exitstatus: await this.exitStatus(reply.body.data) } : undefined };
  }
}

export interface ReplayOptions {
  timeScale: number;
  /** Texts to replace in requests, such as the address of the recorded web server. */
  substitute?: Record<string, string>;
}

export function loadRecording(name: string) {
  return JSON.parse(readFileSync(new URL(`../recordings/${name}.json`, import.meta.url), "utf8"));
}

/** Returns the steps whose answers differ, each with its index, its request, and both answers. */
export async function replay(sim, name: string, options: ReplayOptions) {
  const player = new Player(sim, options);
  const restore = (text: string) =>
    Object.entries(options.substitute ?? {}).reduce((result, [from, to]) => result.replaceAll(to, from), text);
  const differences = [];
  for (const [index, step] of loadRecording(name).steps.entries()) {
    const view = ({ status, reason, body, task }) =>
      normal(JSON.parse(restore(JSON.stringify({ status, reason, body, exitstatus: task?.exitstatus }))), step.path);
    const [expected, actual] = [view(step), view(await player.play(step))];
    if (isDeepStrictEqual(expected, actual) || step.note?.startsWith("timing")) continue;
    differences.push({ index, request: `${step.method} ${step.path}`, params: step.params, expected, actual });
  }
  return differences;
}
