// Properties of the codecs for Proxmox's formats, and of the engines' values under any schema.
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { pack, unpack } from "../../src/engines/pulumi/wire.ts";
import { decodePrivate, encodePrivate, Wire } from "../../src/engines/terraform/values.ts";
import { parseOptions, printOptions } from "../../src/pve/formats/guest-config.ts";
import { parseProperties, printProperties, propertyFault } from "../../src/pve/formats/property-string.ts";
import { formatSize, parseSize, UNITS } from "../../src/pve/formats/size.ts";
import * as codecs from "../../src/resources/guests/codecs.ts";
import { type Codec, type Type, types } from "../../src/schema/attributes.ts";
import { mapValues, UNKNOWN, type Value } from "../../src/schema/values.ts";
import { show } from "../support/consistency.ts";
import { parts } from "../support/guests.ts";

fc.configureGlobal({ seed: 11, numRuns: 150 });

const marks = fc.constantFrom(...",=;:%+&#/\\\"' \t\r\nabZ09é😀", "..", "%2C", "%zz");
const nasty = fc.string({ unit: marks, maxLength: 12 });
const word = fc.stringMatching(/^[a-z][a-z0-9_-]{0,7}$/);
const plain = { noNullPrototype: true };

function holds<T>(arbitrary: fc.Arbitrary<T>, check: (value: T) => unknown) {
  fc.assert(fc.property(arbitrary, (value) => void check(value)));
}

function roundTrip<T>(codec: Codec<T>, value: T) {
  return codec.decode(codec.encode(value));
}

describe("a property string", () => {
  it("is refused, or holds exactly the options that it was given", () => {
    const options = fc.dictionary(fc.oneof(word, fc.constant("file")), fc.oneof(word, nasty), { ...plain, maxKeys: 3 });
    holds(options, (given) => {
      if (Object.values(given).some(propertyFault)) return expect(() => printProperties(given, "file")).toThrow();
      const text = printProperties(given, "file");
      const { "": unnamed, ...named } = text ? parts(text) : {};
      expect([parseProperties(text, "file"), { file: unnamed, ...named }]).toEqual([given, given]);
      expect(text).not.toMatch(/[\r\n]/);
    });
  });

  it("carries any SMBIOS text, and any serial number", () => {
    holds(fc.tuple(nasty, nasty), ([one, two]) => {
      const fields = { serial: `s${one}`, product: `p${two}` };
      const smbios = printOptions("qemu", "smbios1", fields);
      expect([parseOptions("qemu", "smbios1", smbios), Object.keys(parts(smbios)).length]).toEqual([fields, 3]);
      const drive = parts(printProperties({ serial: codecs.urlEncodedCodec.encode(fields.serial) }));
      expect(mapValues(drive, codecs.urlEncodedCodec.decode)).toEqual({ serial: fields.serial });
    });
  });
});

describe("a size", () => {
  const unit = fc.constantFrom("K", "M", "G", "T");

  it("comes back to the byte", () => {
    holds(
      fc.oneof(
        fc.maxSafeNat(),
        fc.nat(2 ** 20).map((n) => n * UNITS.M),
      ),
      (bytes) => {
        expect(parseSize(formatSize(bytes))).toBe(bytes);
        expect(codecs.diskSizeCodec.encode(codecs.diskSizeCodec.decode(String(bytes)))).toBe(String(bytes));
      },
    );
  });

  it("means the same in every spelling", () => {
    const spelling = fc.tuple(
      fc.nat(4096),
      fc.constantFrom("", " "),
      unit,
      fc.constantFrom("", "B", "iB"),
      fc.boolean(),
    );
    holds(spelling, ([amount, gap, letter, ending, lower]) => {
      const text = `${amount}${gap}${letter}${ending}`;
      expect(parseSize(lower ? text.toLowerCase() : text)).toBe(amount * 1024 ** ("KMGT".indexOf(letter) + 1));
      expect(roundTrip(codecs.memoryCodec, `${amount}G`)).toBe(formatSize(amount * UNITS.G));
    });
  });

  it("is not found in other text", () => {
    holds(
      fc.tuple(
        fc.nat(),
        unit,
        nasty.filter((text) => text.trim() !== ""),
      ),
      ([amount, letter, rest]) => expect(parseSize(`${amount}${letter}iB${rest}`)).toBeUndefined(),
    );
  });
});

it("tags come back, and mean the same in any order, case and separator", () => {
  const { normalize = String } = codecs.tagsCodec;
  holds(fc.tuple(fc.array(word), fc.constantFrom(";", ",", " ", ", ")), ([tags, separator]) => {
    expect(roundTrip(codecs.tagsCodec, tags)).toEqual(tags);
    const other = codecs.tagsCodec.encode([[...tags, ...tags].reverse().join(separator).toUpperCase()]);
    expect(normalize(other)).toBe([...new Set(tags)].sort().join(";"));
  });
});

it("SSH keys come back from a file with any line ends, in the only characters that the server takes", () => {
  const comment = nasty.map((text) => text.replace(/[\r\n]/g, ""));
  const key = fc.tuple(fc.base64String({ minLength: 4 }), comment).map((each) => `ssh-rsa ${each.join(" ")}`.trim());
  holds(fc.tuple(fc.array(key), fc.constantFrom("\n", "\r\n", "\n\n", "\n# note\n")), ([keys, end]) => {
    const stored = codecs.sshKeysCodec.encode([`\uFEFF${keys.join(end)}${end}`]);
    expect(stored).toMatch(/^[-%a-zA-Z0-9_.!~*'()]*$/);
    expect(codecs.sshKeysCodec.decode(stored)).toEqual(keys);
  });
});

it("a description and a container's variables come back", () => {
  const { normalize = String } = codecs.descriptionCodec;
  holds(nasty, (text) => expect(normalize(roundTrip(codecs.descriptionCodec, text))).toBe(normalize(text)));
  holds(fc.dictionary(word, nasty, { ...plain, minKeys: 1 }), (variables) =>
    expect(roundTrip(codecs.environmentCodec, variables)).toEqual(variables),
  );
});

describe("a value of any type, with nulls and unknowns at any depth", () => {
  const { type } = fc.letrec<{ type: Type }>((self) => ({
    type: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom<Type>(types.string, types.number, types.boolean),
      fc.record({ kind: fc.constantFrom("list", "set", "map"), element: self("type") }),
      fc.dictionary(word, self("type"), { maxKeys: 3 }).map((all) => types.object(mapValues(all, declared))),
    ),
  }));
  const declared = (each: Type) => ({ type: each, description: "" });
  const keys = fc.oneof(nasty, fc.constantFrom("constructor", "toString", "0"));

  function valueOfType(of: Type, gaps: readonly Value[]): fc.Arbitrary<Value> {
    const known = (): fc.Arbitrary<Value> => {
      if (of.kind === "object") {
        return fc.record(
          mapValues(of.attributes, (each) => valueOfType(each.type, gaps)),
          plain,
        );
      }
      if (of.kind === "map") return fc.dictionary(keys, valueOfType(of.element, gaps), { ...plain, maxKeys: 3 });
      if ("element" in of) return fc.array(valueOfType(of.element, gaps), { maxLength: 3 });
      if (of.kind === "number")
        return fc.oneof(fc.maxSafeInteger(), fc.double({ noNaN: true, noDefaultInfinity: true })).map((n) => n + 0);
      return of.kind === "string" ? nasty : fc.boolean();
    };
    return fc.oneof({ arbitrary: known(), weight: 5 }, fc.constantFrom(...gaps));
  }

  const typed = (...gaps: Value[]) => type.chain((of) => fc.tuple(fc.constant(of), valueOfType(of, gaps)));

  it("survives Terraform's wire, and Pulumi's", () => {
    holds(typed(null, UNKNOWN), ([of, value]) => {
      const attributes = { value: declared(of) };
      const decoded = new Wire().decode(attributes, new Wire().encode(attributes, { value }));
      // A map's keys travel in the engines' order.
      expect(JSON.parse(show(decoded))).toEqual(JSON.parse(show({ value })));
      for (const secrets of [[], [["value"]]]) {
        const bag = { values: { value }, secrets };
        expect(show(unpack(JSON.parse(JSON.stringify(pack(bag)))))).toBe(show(bag));
      }
    });
  });

  it("survives the state file and private data, once it is known", () => {
    holds(typed(null), ([, value]) => {
      const json = JSON.stringify({ value });
      const copies = [new Wire().parse({ json: Buffer.from(json) }), decodePrivate(encodePrivate({ value }))];
      expect(copies.map((each) => JSON.stringify(each))).toEqual([json, json]);
    });
  });
});
