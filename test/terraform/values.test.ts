import { ExtData, encode } from "@msgpack/msgpack";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { decodePrivate, encodePrivate, Wire } from "../../src/engines/terraform/values.ts";
import { decimal, text, textList, textMap } from "../../src/schema/attributes.ts";
import { Unknown } from "../../src/schema/values.ts";

const attributes = { n: decimal(""), s: text(""), list: textList(""), map: textMap("") };
const blank = { n: null, s: null, list: null, map: null };

describe("values on the wire", () => {
  it("come back as they were", () => {
    const string = fc.string({ unit: "grapheme" });
    const values = fc.record({
      n: fc.oneof(fc.maxSafeInteger(), fc.double({ noNaN: true })).map((n) => n + 0),
      s: fc.option(string),
      list: fc.array(string),
      map: fc.dictionary(fc.stringMatching(/^[a-z0-9]+$/), fc.option(string)),
    });
    const roundTrip = (each: object) => new Wire().decode(attributes, new Wire().encode(attributes, { ...each }));
    fc.assert(
      fc.property(values, (each) => void expect(roundTrip(each)).toEqual(each)),
      { seed: 1 },
    );
  });

  it.each([
    ["a whole number beyond 64 bits", { n: "18446744073709551617" }],
    ["a fraction beyond a double", { n: `0.${"3".repeat(150)}` }],
    ["an unknown with its refinement", { list: ["a", new ExtData(12, Uint8Array.of(0x81, 0x01, 0xc2))] }],
    ["a plain unknown", { map: { a: new ExtData(0, Uint8Array.of(0)) } }],
  ])("keep %s to the byte", (_, sent) => {
    const [wire, msgpack] = [new Wire(), encode({ ...blank, ...sent }, { sortKeys: true })];
    expect(wire.encode(attributes, wire.decode(attributes, { msgpack })).msgpack).toEqual(msgpack);
  });

  it("are decoded once, however many calls bring them", () => {
    const state = { ...blank, s: "once" };
    const sent = new Wire().encodeConformed(attributes, state);
    expect(new Wire().decode(attributes, { msgpack: encode(state, { sortKeys: true }) })).toBe(state);
    expect(new Wire().decode({ ...attributes, more: text("") }, sent)).toEqual({ ...state, more: null });
  });

  it("keep the digits of a number in each call that brings it", () => {
    const msgpack = encode({ ...blank, n: "18446744073709551619" }, { sortKeys: true });
    for (const wire of [new Wire(), new Wire()])
      expect(wire.encode(attributes, wire.decode(attributes, { msgpack })).msgpack).toEqual(msgpack);
  });

  it("take an extension that is not known yet for an unknown", () => {
    const msgpack = encode({ ...blank, s: new ExtData(13, Uint8Array.of(1)) });
    expect(new Wire().decode(attributes, { msgpack })?.s).toStrictEqual(new Unknown());
  });
});

describe("private data", () => {
  it("comes back as it was", () => {
    expect(decodePrivate(encodePrivate({ owned: ["é"] }))).toEqual({ owned: ["é"] });
  });

  it("keeps its bytes while only the order of its keys changes", () => {
    const [wire, stored] = [new Wire(), encodePrivate({ config: { a: "1", b: "2" } })];
    wire.decodePrivate(stored);
    expect(wire.encodePrivate({ config: { b: "2", a: "1" } })).toBe(stored);
    expect(decodePrivate(wire.encodePrivate({ config: { a: "1" } }))).toEqual({ config: { a: "1" } });
  });

  it.each(["", "null", '{"schema_version":"1"}', "[]"])("is empty for %j", (stored) => {
    expect(decodePrivate(Buffer.from(stored))).toEqual({});
  });

  it.each(["not JSON", '{"drover":"!"}', '{"drover":7}', `{"drover":"${btoa("[]")}"}`])(
    "is damaged for %j",
    (stored) => {
      expect(() => decodePrivate(Buffer.from(stored))).toThrow("private data in the state is damaged");
    },
  );
});
