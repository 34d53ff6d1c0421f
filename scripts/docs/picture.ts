// Runs `drover demo` and draws what it printed as docs/demo.svg.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { EXECUTABLE } from "../build.ts";
import { ROOT } from "../bundle.ts";

const FONT_SIZE = 13;
const CHARACTER_WIDTH = 7.9;
const LINE_HEIGHT = 17;
const MARGIN = 18;
const ESCAPE = "\u001b[";
/** By the number in the escape sequence. Any other ends the style. */
const STYLES: Readonly<Record<string, string>> = { 1: 'font-weight="bold" fill="#ffffff"', 36: 'fill="#56d4dd"' };

/** Spaces do not break, so that no renderer collapses them. */
function escaped(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(" ", "\u00a0");
}

function spans(line: string): { text: string; style?: string }[] {
  const [plain = "", ...styled] = line.split(ESCAPE);
  const rest = styled.map((part) => ({
    text: part.slice(part.indexOf("m") + 1),
    style: STYLES[Number.parseInt(part, 10)],
  }));
  return [{ text: plain }, ...rest];
}

function draw(lines: readonly string[]): string {
  const columns = Math.max(...lines.map((line) => spans(line).reduce((sum, { text }) => sum + text.length, 0)));
  const [width, height] = [Math.ceil(columns * CHARACTER_WIDTH) + 2 * MARGIN, lines.length * LINE_HEIGHT + 2 * MARGIN];
  const texts = lines.flatMap((line, row) => {
    const parts = spans(line).map(({ text, style }) =>
      style ? `<tspan ${style}>${escaped(text)}</tspan>` : escaped(text),
    );
    return line ? `<text x="${MARGIN}" y="${MARGIN + FONT_SIZE + row * LINE_HEIGHT}">${parts.join("")}</text>` : [];
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">
<title>The output of drover demo</title>
<rect width="${width}" height="${height}" rx="8" fill="#0d1117"/>
<g font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="${FONT_SIZE}" fill="#c9d1d9">
${texts.join("\n")}
</g>
</svg>
`;
}

const env = { ...process.env, FORCE_COLOR: "1", NO_COLOR: "" };
const output = execFileSync(EXECUTABLE, ["demo"], { env, encoding: "utf8" });
// From the first step to the end of the last: without the fetching of an engine, or the closing advice.
const steps = output.split("\n\n").map((part) => part.replace(/^\n/, ""));
const shown = steps.slice(
  steps.findIndex((part) => part.includes("1. ")),
  steps.findLastIndex((part) => part.includes("Destroy complete")) + 1,
);
writeFileSync(join(ROOT, "docs/demo.svg"), draw([`${ESCAPE}36m$ drover demo`, "", ...shown.join("\n\n").split("\n")]));
