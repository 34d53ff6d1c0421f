import { create, fromBinary } from "@bufbuild/protobuf";
import { anyUnpack } from "@bufbuild/protobuf/wkt";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { droverPackage } from "../../src/compat/pulumi/packages.ts";
import { Runtime } from "../../src/engines/core/runtime.ts";
import {
  DiffResponse_Changes as Changes,
  ErrorResourceInitFailedSchema,
  PropertyDiff_Kind as Kind,
  ResourceProvider,
  RpcStatusSchema,
} from "../../src/engines/gen/pulumi/provider_pb.ts";
import { Plugin } from "../../src/engines/pulumi/plugin.ts";
import { handlersOf } from "../../src/engines/pulumi/serve.ts";
import { pack, unpack } from "../../src/engines/pulumi/wire.ts";
import { blocks, field, flag, integer, text, textMap, types } from "../../src/schema/attributes.ts";
import { Problem } from "../../src/schema/diagnostics.ts";
import { UNKNOWN } from "../support/pulumi.ts";

// The rules of translation, on a provider small enough to see whole. Real stacks are in the files beside this one.

const URN = "urn:pulumi:dev::test::my:own:Component$drover:index:Box::a";
const secret = (value: unknown) => ({ "4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", value });

const attributes = {
  box_name: text("Its name.", { required: true, replace: true }),
  note: text("A note."),
  size: integer("Its size.", { min: 1, default: 1 }),
  labels: textMap("Labels."),
  slots: field(
    types.map(types.object({ link_up: flag("Link."), pass_word: text("Key.", { sensitive: true }) })),
    "Slots.",
  ),
  lid: blocks("One lid.", { hinge_side: text("Side.", { oneOf: ["left", "right"] }) }, { maxItems: 1 }),
  token: text("Never stored.", { writeOnly: true }),
  serial: text("Given at creation.", { output: true }),
  status: text("Open or shut.", { output: true, volatile: true }),
};

function setUp(overrides = {}) {
  const server = new Map();
  const calls: string[] = [];
  const save = (call: string, { wanted }) => {
    calls.push(call);
    server.set(wanted.box_name, { ...wanted, serial: "s1", status: "open" });
    return server.get(wanted.box_name);
  };
  const box = {
    description: "A box.",
    attributes,
    id: (state) => state.box_name,
    import: (id) => ({ box_name: id }),
    plan(change, op) {
      if (change.prior?.size > change.planned.size) op.error("It cannot shrink", "Set a larger size.", ["size"]);
      if (change.prior?.status === "shut") change.planned = { ...change.planned, status: "open" };
      if (change.config.note) op.warn(`The box_name has the note ${change.config.note}`);
    },
    create: async (change, op) => {
      op.private.values = { owned: Object.keys(change.config.slots ?? {}) };
      return save("create", change);
    },
    update: async (change, op) => save(`update ${op.private.values.owned}`, change),
    read: async ({ box_name }) => server.get(box_name) ?? null,
    delete: async ({ box_name }) => void server.delete(box_name),
    ...overrides,
  };
  const provider = {
    description: "Boxes.",
    version: "1.0.0",
    attributes: {
      insecure: flag("Trust."),
      ssh: blocks("SSH.", { password: text("Key.", { sensitive: true }) }, { maxItems: 1 }),
    },
    resources: { proxmox_box: async () => box },
    dataSources: {},
    configure: (config) => calls.push(JSON.stringify(config)),
  };
  const warnings: string[] = [];
  /** A new plugin process, as each of Pulumi's commands starts. */
  const command = async () => {
    const log = { write: (level, line) => level === "warning" && warnings.push(line), flush: async () => {} };
    const pkg = droverPackage({ ...provider, resources: [{ name: "proxmox_box", shape: "native" }], dataSources: [] });
    const handlers = handlersOf(new Plugin(new Runtime(provider, { env: {}, log() {} }), pkg, log));
    const call = async (name: string, request: object) =>
      handlers[name](create(ResourceProvider.method[name].input, { urn: URN, id: "a", ...request }));
    await call("configure", {});
    calls.pop();
    return call;
  };
  const call = async (name: string, request: object) => (await command())(name, request);
  const made = async (inputs: object) => (await call("create", { properties: { boxName: "a", ...inputs } })).properties;
  return { server, calls, warnings, command, call, made };
}

const kinds = ({ detailedDiff = {} }) =>
  Object.fromEntries(Object.entries(detailedDiff).map(([path, { kind }]) => [path, Kind[kind]]));
const saved = (error) =>
  anyUnpack(fromBinary(RpcStatusSchema, error.details).details[0], ErrorResourceInitFailedSchema);

test("any bag with secrets at any depth survives unpacking and packing", () => {
  const { tree } = fc.letrec((self) => ({
    plain: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 1, "", "x", true, UNKNOWN),
      fc.array(self("plain")),
      fc.dictionary(fc.constantFrom("a", "0"), self("plain")),
    ),
    tree: fc.oneof(
      { maxDepth: 3 },
      self("plain").map(secret),
      self("plain"),
      fc.array(self("tree")),
      fc.dictionary(fc.constantFrom("a", "0"), self("tree")),
    ),
  }));
  fc.assert(
    fc.property(tree, (value) => void expect(pack(unpack({ value }))).toEqual({ value })),
    { seed: 8, numRuns: 40 },
  );
});

describe("check", () => {
  test.for([
    [{}, "boxName", /It is required/],
    [{ box_name: "a" }, "box_name", /Write boxName\./],
    [{ boxName: "a", colour: "red" }, "colour", /Valid ones are boxName, note, size/],
    [{ boxName: "a", size: 0 }, "size", /0 is out of range/],
    [{ boxName: "a", size: "big" }, "size", /"big" is not a number/],
    [{ boxName: "a", serial: "s" }, "serial", /It is an output/],
    [{ boxName: "a", lid: { hingeSide: "top" } }, "lid.hingeSide", /Invalid lid\.hingeSide\. "top" is not one of/],
    [{ boxName: "a", lid: [{}] }, "lid", /must be an object/],
    [{ boxName: "a", slots: { "a.b": { linkUp: 3 } } }, 'slots["a.b"].linkUp', /3 is not a boolean/],
    [{ boxName: "a", lid: { hingeSide: secret("hunter2") } }, "lid.hingeSide", /"\(sensitive\)" is not one of/],
  ] as const)("refuses %j", async ([news, property, reason]) => {
    expect((await setUp().call("check", { news })).failures).toEqual([
      { property, reason: expect.stringMatching(reason) },
    ]);
  });

  test("passes unknowns, nulls and what Terraform would convert, and adds only the marks of secrets", async () => {
    const news = {
      boxName: 7,
      size: "2",
      note: null,
      lid: UNKNOWN,
      slots: { a: null, b: { passWord: "p" } },
      token: "t",
      __defaults: [],
    };
    const inputs = { ...news, slots: { a: null, b: { passWord: secret("p") } }, token: secret("t") };
    expect(await setUp().call("check", { news })).toEqual({ inputs, failures: [] });
  });

  test("reads the provider's arguments from their JSON text, and hides the secrets in them", async () => {
    const { call, calls } = setUp();
    const news = { insecure: "true", ssh: '{"password":"p"}', version: "1.0.0" };
    const { inputs } = await call("checkConfig", { news });
    expect(inputs).toEqual({ ...news, ssh: secret(news.ssh) });
    await call("configure", { args: inputs });
    expect(JSON.parse(calls[0])).toEqual({ insecure: true, ssh: [{ password: "p" }] });
    expect((await call("checkConfig", { news: { insecure: "yes" } })).failures).toMatchObject([
      { property: "insecure" },
    ]);
  });
});

describe("diff", () => {
  const before = { note: "n", labels: { keep_me: "1" }, slots: { a: { linkUp: true } }, lid: { hingeSide: "left" } };

  test.for([
    [{}, {}],
    [{ size: 1 }, {}],
    [{ note: null }, { note: "DELETE" }],
    [{ note: UNKNOWN }, { note: "UPDATE" }],
    [{ labels: { keep_me: "2", "a.b": "3" } }, { "labels.keep_me": "UPDATE", 'labels["a.b"]': "ADD" }],
    [{ slots: { a: {}, b: null } }, { "slots.a.linkUp": "DELETE", "slots.b": "ADD" }],
    [{ lid: { hingeSide: "right" } }, { "lid.hingeSide": "UPDATE" }],
    [{ note: secret("n") }, { note: "UPDATE" }],
    [
      { boxName: "b", size: 2 },
      { boxName: "UPDATE_REPLACE", size: "UPDATE" },
    ],
  ] as const)("of %j is %j", async ([change, expected]) => {
    const { call, made } = setUp();
    const answer = await call("diff", { olds: await made(before), news: { boxName: "a", ...before, ...change } });
    expect(kinds(answer)).toEqual(expected);
    expect(answer.changes).toBe(Object.keys(expected).length > 0 ? Changes.SOME : Changes.NONE);
  });

  test("deletes before it replaces, unless the two can coexist", async () => {
    for (const coexists of [undefined, () => true]) {
      const { call, made } = setUp({ coexists });
      expect((await call("diff", { olds: await made({}), news: { boxName: "b" } })).deleteBeforeReplace).toBe(
        !coexists,
      );
    }
  });

  test("refuses a replacement whose creation would be refused, before anything is deleted", async () => {
    const { call, made } = setUp({
      plan: ({ prior, config }, op) => !prior && config.box_name === "b" && op.error("Taken"),
    });
    await expect(call("diff", { olds: await made({}), news: { boxName: "b" } })).rejects.toThrow("Taken");
  });

  test("follows a plan that changes only an output", async () => {
    const { call, made, server } = setUp();
    const olds = { ...(await made({})), status: "shut" };
    server.get("a").status = "shut";
    expect(kinds(await call("diff", { olds, news: { boxName: "a" } }))).toEqual({ status: "UPDATE" });
  });

  test("asks the server only when something changes, and then shows the drift that the update will mend", async () => {
    const { call, made, server } = setUp();
    const olds = await made({ note: "n" });
    server.get("a").note = "drifted";
    expect(kinds(await call("diff", { olds, news: { boxName: "a", note: "n" } }))).toEqual({});
    expect(kinds(await call("diff", { olds, news: { boxName: "a", note: "n", size: 2 } }))).toEqual({
      note: "UPDATE",
      size: "UPDATE",
    });
  });

  test.for(["labels", "labels.x", 'labels["x"]', "labels.*", "*"])("ignores drift at %s", async (path) => {
    const { call, made } = setUp();
    const request = { olds: await made({ labels: { x: "drifted" } }), news: { boxName: "a", labels: { x: "1" } } };
    expect((await call("diff", { ...request, ignoreChanges: [path] })).changes).toBe(Changes.NONE);
    expect((await call("diff", { ...request, ignoreChanges: ["note", "slots.a.linkUp"] })).diffs).toEqual(["labels"]);
  });

  test("warns once in a run, in Pulumi's names and without secrets", async () => {
    const { command, made, warnings } = setUp();
    const [request, call] = [
      { olds: await made({}), news: { boxName: "a", note: secret("hunter2") } },
      await command(),
    ];
    await call("diff", request);
    await call("update", request);
    expect(warnings).toEqual(["The boxName has the note (sensitive)"]);
  });
});

describe("state", () => {
  test("a preview writes nothing, and leaves unknown what is", async () => {
    const { call, calls } = setUp();
    const { properties } = await call("create", {
      preview: true,
      properties: { boxName: "a", slots: { a: { linkUp: UNKNOWN } } },
    });
    expect(properties).toMatchObject({ size: 1, serial: UNKNOWN, slots: { a: { linkUp: UNKNOWN } } });
    expect(calls).toEqual([]);
  });

  test("secrets and private data last through create, refresh and update, and write-only values are not kept", async () => {
    const { call, made, calls, server } = setUp();
    const inputs = { boxName: "a", labels: { x: secret("1") }, slots: { a: { passWord: "p" } }, token: "t" };
    const marked = {
      labels: { x: secret("1") },
      slots: { a: { passWord: secret("p") } },
      __drover: secret(expect.any(String)),
    };
    const created = await made(inputs);
    expect(server.get("a").token).toBe("t");
    const read = await call("read", { properties: created, inputs });
    const updated = await call("update", { olds: read.properties, news: { ...inputs, size: 2 } });
    for (const outputs of [created, read.properties, updated.properties]) {
      expect(outputs).toMatchObject(marked);
      expect(outputs).not.toHaveProperty("token");
    }
    expect(calls).toEqual(["create", "update a"]);
  });

  test("a value that only becomes secret is hidden with no write", async () => {
    const { call, made, calls } = setUp();
    const { properties } = await call("update", {
      olds: await made({ note: "n" }),
      news: { boxName: "a", note: secret("n") },
    });
    expect([properties.note, calls]).toEqual([secret("n"), ["create"]]);
  });

  test("a refresh records drift that a plan would refuse, and the next plan refuses it", async () => {
    const { command, made, server } = setUp();
    const [news, properties, call] = [{ boxName: "a" }, await made({}), await command()];
    server.get("a").size = 5;
    const { properties: olds } = await call("read", { properties, inputs: news });
    expect(kinds(await call("diff", { olds, news }))).toEqual({ size: "UPDATE" });
    await expect(call("diff", { olds, news })).rejects.toThrow("It cannot shrink. Set a larger size.");
    server.clear();
    expect(await call("read", { properties, inputs: news })).toEqual({});
  });

  test("an import gives inputs without defaults and outputs, which plan no change", async () => {
    const { call, made } = setUp();
    await made({ lid: { hingeSide: "left" }, slots: { a: { passWord: "p" } } });
    const { properties, inputs } = await call("read", {});
    expect(inputs).toEqual({ boxName: "a", lid: { hingeSide: "left" }, slots: { a: { passWord: secret("p") } } });
    expect((await call("diff", { olds: properties, news: inputs })).changes).toBe(Changes.NONE);
  });

  test("an import that differs is updated at once by an engine that can, and in the next run by an older one", async () => {
    const { server, warnings, command, call } = setUp();
    server.set("a", { box_name: "a", size: 1 });
    const news = { boxName: "a", size: 2 };
    const importing = async (handshake: object) => {
      const run = await command();
      await run("handshake", handshake);
      const { properties: olds } = await run("read", {});
      return { olds, diff: await run("diff", { olds, news }) };
    };
    expect(kinds((await importing({ supportsRefreshBeforeUpdate: true })).diff)).toEqual({ size: "UPDATE" });
    const { olds, diff } = await importing({});
    expect([diff.changes, warnings]).toEqual([Changes.NONE, [expect.stringMatching(/next `pulumi up`.*size/)]]);
    expect(kinds(await call("diff", { olds, news }))).toEqual({ size: "UPDATE" });
  });

  test("a failed creation is saved only once something exists, and stays unfinished through a refresh", async () => {
    const failing = (exists: boolean) =>
      setUp({
        create: async (_change, op) => {
          if (exists) op.record({ serial: "s1" });
          throw new Problem("It broke");
        },
      });
    expect(
      await failing(false)
        .made({})
        .catch((error) => error),
    ).toMatchObject({ message: "It broke", details: undefined });
    const { call, made, server, calls } = failing(true);
    const { id, properties } = await made({}).catch(saved);
    server.set(id, { box_name: "a" });
    const request = { olds: (await call("read", { properties })).properties, news: { boxName: "a" } };
    expect((await call("diff", request)).changes).toBe(Changes.SOME);
    const { properties: olds } = await call("update", request);
    expect([calls.length, olds.status]).toEqual([1, "open"]);
    expect((await call("diff", { ...request, olds })).changes).toBe(Changes.NONE);
  });

  test("a failed update saves what it did", async () => {
    const { call, made } = setUp({
      update: async (_change, op) => {
        op.record({ size: 2 });
        throw new Problem("It broke");
      },
    });
    const { properties } = await call("update", {
      olds: await made({}),
      news: { boxName: "a", size: 2, note: "n" },
    }).catch(saved);
    expect([properties.size, properties.note]).toEqual([2, undefined]);
  });

  test("a forced replacement does not delete the object that it has just made again", async () => {
    const { command, made, server } = setUp();
    const [properties, call] = [await made({}), await command()];
    await call("create", { properties: { boxName: "a" } });
    await call("delete", { properties });
    expect(server.has("a")).toBe(true);
  });

  test("customTimeouts ends a call", async () => {
    const hang = (_change, { signal }) =>
      new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
    await expect(
      setUp({ create: hang }).call("create", { properties: { boxName: "a" }, timeout: 0.01 }),
    ).rejects.toThrow(/customTimeouts/);
  });
});
