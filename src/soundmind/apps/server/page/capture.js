// Runs on the audio thread, and hands the page the microphone's samples in chunks.

const CHUNK_SAMPLES = 4096;

registerProcessor("capture", class extends AudioWorkletProcessor {
  chunk = new Float32Array(CHUNK_SAMPLES);
  filled = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.chunk[this.filled++] = sample;
      if (this.filled === CHUNK_SAMPLES) {
        this.port.postMessage(this.chunk);
        this.filled = 0;
      }
    }
    return true;
  }
});
