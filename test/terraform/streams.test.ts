import { once } from "node:events";
import { connect, constants } from "node:http2";
import { expect, it, onTestFinished, vi } from "vitest";
import { createGrpcServer, frame, GrpcError, type Routes, Status } from "../../src/engines/grpc.ts";

/** Starts a call to a server with this one route. */
async function call(route: Routes[string]) {
  const server = createGrpcServer({ "/test/Stream": route });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const session = connect(`http://127.0.0.1:${server.address().port}`);
  onTestFinished(() => {
    session.destroy();
    server.close();
  });
  const stream = session.request({ ":method": "POST", ":path": "/test/Stream" });
  const chunks: Buffer[] = [];
  stream.on("data", (chunk) => chunks.push(chunk)).end(frame(new Uint8Array()));
  return { stream, received: () => Buffer.concat(chunks) };
}

const [first, second] = [Buffer.from("first"), Buffer.from("second")];

it("sends each message as it comes, and then the status", async () => {
  let goOn = () => {};
  const { stream, received } = await call(async function* () {
    yield first;
    await new Promise<void>((resolve) => {
      goOn = resolve;
    });
    yield second;
  });
  await vi.waitFor(() => expect(received()).toEqual(frame(first)));
  goOn();
  const [[trailers]] = await Promise.all([once(stream, "trailers"), once(stream, "end")]);
  expect([received(), trailers["grpc-status"]]).toEqual([Buffer.concat([frame(first), frame(second)]), "0"]);
});

it("keeps the messages before a failure, and ends with its status", async () => {
  const { stream, received } = await call(async function* () {
    yield first;
    throw new GrpcError(Status.internal, "It broke.");
  });
  const [[trailers]] = await Promise.all([once(stream, "trailers"), once(stream, "end")]);
  expect(received()).toEqual(frame(first));
  expect(trailers).toMatchObject({ "grpc-status": "13", "grpc-message": "It%20broke." });
});

it("tells the handler when the caller hangs up, and asks it for no more", async () => {
  const steps: string[] = [];
  const { stream } = await call(async function* (_, signal) {
    try {
      const hungUp = once(signal(), "abort");
      yield first;
      await hungUp;
      yield second;
      steps.push("went on");
    } finally {
      steps.push("ended");
    }
  });
  await once(stream, "data");
  stream.close(constants.NGHTTP2_CANCEL);
  await vi.waitFor(() => expect(steps).toEqual(["ended"]));
});
