/** The little of Bun's API that the build uses. */
declare const Bun: {
  build(options: object): Promise<{ outputs: { text(): Promise<string> }[]; metafile: { inputs: object } }>;
};
