import { styleText } from "node:util";
import { diagnose } from "../schema/diagnostics.ts";

type Style = "bold" | "dim" | "red" | "green" | "yellow" | "cyan";

/** Colour is for terminals only, and honours `NO_COLOR` and `FORCE_COLOR`. */
export function hasColour(stream: NodeJS.WriteStream = process.stdout): boolean {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  if (NO_COLOR) return false;
  return FORCE_COLOR ? FORCE_COLOR !== "0" : Boolean(stream.isTTY) && TERM !== "dumb";
}

export function paint(style: Style, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  return hasColour(stream) ? styleText(style, text, { validateStream: false }) : text;
}

/** Prints an error, and makes the exit code say so. */
export function reportError(error: unknown): void {
  const { summary, detail } = diagnose(error);
  console.error(`${paint("red", "Error:", process.stderr)} ${summary}${detail && `\n${detail}`}`);
  process.exitCode ||= 1;
}

export function warn(summary: string, detail: string = ""): void {
  console.error(`${paint("yellow", "Warning:", process.stderr)} ${summary}${detail && `\n${detail}`}`);
}

/** Lines with their cells in columns. */
export function table(rows: readonly (readonly string[])[]): string[] {
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(width(column)))
      .join("  ")
      .trimEnd(),
  );
}
