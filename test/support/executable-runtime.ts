// The core's calls, made to a process of the built executable as an engine makes them. With DROVER_TEST_EXECUTABLE=1
// the driver uses this, so that its many tests also judge what the compiler has made of the source.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { type ClientHttp2Session, connect } from "node:http2";
import { connect as connectSocket } from "node:net";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { Runtime } from "../../src/engines/core/runtime.ts";
import { Provider, Severity } from "../../src/engines/gen/terraform/provider_pb.ts";
import { frame, unframe } from "../../src/engines/grpc.ts";
import { MAGIC_COOKIE } from "../../src/engines/terraform/cookie.ts";
import { decodePrivate, encodePrivate, Wire } from "../../src/engines/terraform/values.ts";
import { cleanUp, SCRATCH } from "./cleanup.ts";
import { executable } from "./programs.ts";

const pathOf = (path) =>
  path?.steps.map(({ selector: { value } }) => (typeof value === "bigint" ? Number(value) : value));

const diagnosticsOf = ({ diagnostics }) =>
  diagnostics.map(({ severity, summary, detail, path }) => ({
    severity: severity === Severity.ERROR ? "error" : "warning",
    summary,
    detail,
    path: pathOf(path),
  }));

const asStored = (state) => ({ json: Buffer.from(JSON.stringify(state)) });

async function send(session: ClientHttp2Session, name: string, request: object) {
  const method = Provider.method[name];
  const stream = session.request({ ":method": "POST", ":path": `/${Provider.typeName}/${method.name}` });
  stream.end(frame(toBinary(method.input, create(method.input, request))));
  return fromBinary(method.output, unframe(await buffer(stream)));
}

/** Its declarations come from the source. Actions and lists, which have engine tests of their own, run in process. */
export class ExecutableRuntime extends Runtime {
  #child: ChildProcess | undefined;
  #session: Promise<ClientHttp2Session> | undefined;
  #calls = 0;
  #config: { msgpack: Uint8Array } | undefined;

  async #start() {
    const plugin = { TF_PLUGIN_MAGIC_COOKIE: MAGIC_COOKIE, PLUGIN_UNIX_SOCKET_DIR: SCRATCH, TF_LOG: "trace" };
    const child = spawn(await executable(), { env: { PATH: process.env.PATH, ...this.host.env, ...plugin } });
    this.#child = child;
    cleanUp(() => this.#stop());
    createInterface(child.stderr).on("line", (line) => {
      if (line.startsWith("{")) this.host.log("info", JSON.parse(line)["@message"]);
      else console.error(line);
    });
    const [handshake] = await once(createInterface(child.stdout), "line");
    const createConnection = () => connectSocket(handshake.split("|")[3]);
    const session = connect("http://localhost", { createConnection }).on("error", () => {});
    if (this.#config) await send(session, "configureProvider", { config: this.#config });
    return session;
  }

  /** A later call starts another process, as when tests share a runtime. */
  async #stop() {
    const child = this.#child;
    [this.#child, this.#session] = [undefined, undefined];
    if (child?.kill("SIGKILL")) await once(child, "exit");
  }

  async #call(name, request) {
    this.#calls++;
    try {
      this.#session ??= this.#start();
      return await send(await this.#session, name, request);
    } finally {
      this.#calls--;
    }
  }

  /** Sends the values, and gives the answer as the core does. */
  async #outcome(name, typeName, values, call, rest = {}, kind = "resources") {
    const { attributes } = await this.type(kind, typeName);
    const wire = new Wire();
    const packed = Object.entries(values).map(([field, each]) => [field, wire.encode(attributes, each)]);
    const request = { typeName, ...Object.fromEntries(packed), private: encodePrivate(call.private ?? {}), ...rest };
    const answer = await this.#call(name, request);
    const { state, private: data = new Uint8Array(), replace = [] } = answer.resources?.[0] ?? answer;
    return {
      state: wire.decode(attributes, state),
      private: decodePrivate(data),
      replace: replace.map(pathOf),
      diagnostics: diagnosticsOf(answer),
    };
  }

  /** Ends the process, unless it is at work. */
  async end() {
    if (this.#calls === 0) await this.#stop();
  }

  override cancel() {
    super.cancel();
    // It is no work that `end` should wait for, so the process may be gone before it answers.
    this.#session?.then((session) => send(session, "stopProvider", {})).catch(() => {});
  }

  override async configure(config) {
    await super.configure(config);
    const packed = new Wire().encode(this.provider.attributes, config);
    const answer = await this.#call("configureProvider", { config: packed });
    this.#config = packed;
    return diagnosticsOf(answer);
  }

  override async validate(kind, name, config) {
    if (kind !== "resources") return super.validate(kind, name, config);
    const rest = { capabilities: { writeOnlyAttributesAllowed: true } };
    const { diagnostics } = await this.#outcome("validateResourceConfig", name, { config }, {}, rest);
    // The adapter adds this one, and the core does not.
    return diagnostics.filter(({ summary }) => summary !== `${name} is deprecated`);
  }

  override upgrade(name, state, version) {
    return this.#outcome("upgradeResourceState", name, {}, {}, { stored: asStored(state), version: BigInt(version) });
  }

  override move(name, { type, version, state }, call = {}) {
    const source = { sourceType: type, sourceVersion: BigInt(version), source: asStored(state) };
    return this.#outcome("moveResourceState", name, {}, call, source);
  }

  override import(name, id) {
    return this.#outcome("importResourceState", name, {}, {}, { id });
  }

  override read(name, state, call = {}) {
    return this.#outcome("readResource", name, { state }, call);
  }

  override plan(name, prior, config, call = {}) {
    return this.#outcome("planResourceChange", name, { prior, config }, call);
  }

  override apply(name, prior, planned, config, call = {}) {
    return this.#outcome("applyResourceChange", name, { prior, planned, config }, call);
  }

  override delete(name, prior, call = {}) {
    return this.#outcome("applyResourceChange", name, { prior, planned: null, config: null }, call);
  }

  override readData(kind, name, config, call = {}) {
    if (kind !== "dataSources") return super.readData(kind, name, config, call);
    return this.#outcome("readDataSource", name, { config }, call, {}, kind);
  }
}
