import type { Config } from "../pve/formats/guest-config.ts";

/**
 * What Drover writes on a guest while it works, so that the run after a killed one can go on. It is the last line of
 * the description, which is the only free text that a clone takes, and no reading shows it there. This is a stored format.
 */
export type Note = {
  /** The guest is being created. No other creation has this value. */
  readonly creating?: string;
  /** A digest of the configuration that it is created from. */
  readonly from?: string;
  /** The process that creates it, as `process.ts` writes it. */
  readonly by?: string;
  /** When that creation runs out of time, in seconds. */
  readonly until?: string;
  /** The devices that an update has added, separated by `;`. */
  readonly added?: string;
};

const LINE = /\s*<!-- Drover is at work: (\S+) -->/g;
const MOST_CHARACTERS = 8192;

/** Takes the note out of a config. One that was copied from another guest is none. */
export function splitNote(config: Config, vmId: number): { config: Config; note: Note | undefined } {
  const { description = "", ...others } = config;
  const fields = [...description.matchAll(LINE)].at(-1)?.[1];
  if (fields === undefined) return { config, note: undefined };
  const { vmid, ...note } = Object.fromEntries(new URLSearchParams(fields));
  const text = description.replace(LINE, "");
  return {
    config: text.trim() === "" ? others : { ...others, description: text },
    note: Number(vmid) === vmId ? note : undefined,
  };
}

/** Undefined if the description leaves no room for the note. */
export function describedWith(description: string | undefined, note: Note, vmId: number): string | undefined {
  const fields = Object.entries({ vmid: String(vmId), ...note }).filter(([, value]) => value !== undefined);
  const text = `${description?.trimEnd() ?? ""}\n\n<!-- Drover is at work: ${new URLSearchParams(fields)} -->`;
  const whole = description?.trim() ? text : text.trimStart();
  return whole.length <= MOST_CHARACTERS ? whole : undefined;
}

export function addedDevices(note: Note | undefined): string[] {
  return note?.added?.split(";") ?? [];
}
