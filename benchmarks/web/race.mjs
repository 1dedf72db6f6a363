// In Chromium's page: the contenders take turns, a few rows at a time, so that all meet the same noise.
const ROWS_IN_A_TURN = 16;

export async function race(rows, warmUp) {
  const names = ["ours", "peer", "peerWithoutGpu", "optimum"];
  const workers = names.map((name) => new Worker(new URL("worker.mjs", import.meta.url), { type: "module", name }));
  const ask = (worker, some) =>
    new Promise((resolve, reject) => {
      worker.onmessage = ({ data }) => resolve(data);
      worker.onerror = (event) => reject(new Error(event.message));
      worker.postMessage(some);
    });
  for (const worker of workers) await ask(worker, warmUp);
  const times = {};
  for (let start = 0; start < rows.length; start += ROWS_IN_A_TURN) {
    for (const worker of workers) {
      for (const [name, some] of Object.entries(await ask(worker, rows.slice(start, start + ROWS_IN_A_TURN)))) {
        times[name] = [...(times[name] ?? []), ...some];
      }
    }
  }
  return times;
}
