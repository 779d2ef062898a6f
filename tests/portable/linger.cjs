// An emulated dwell lags, and can read only a Node that is still running. For `node --require`.
const pause = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3000);

pause();
process.on("exit", pause);
