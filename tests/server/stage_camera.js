// A camera with rendered people before it. `cast` lists them from the left of the picture.
// The one named `obeys` turns as the page tells them to, so the page must get its sides right.

const DEGREES_A_FRAME = 5;
const FRAMES_A_SECOND = 8;
// A person's own left is the viewer's right, where yaw grows.
const TOLD = { "Turn slowly to your left": 30, "Turn slowly to your right": -30 };

/** `heads` has each person's JPEG files in base64, by yaw. */
async (heads) => {
  const stage = (window.stage = { cast: [], obeys: null, prompts: [], tracks: [] });
  for (const views of Object.values(heads)) {
    for (const [yaw, text] of Object.entries(views)) {
      const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
      views[yaw] = await createImageBitmap(new Blob([bytes]));
    }
  }
  const heading = document.querySelector("#camera h2");
  new MutationObserver(() => stage.prompts.push(heading.textContent)).observe(heading, {
    childList: true,
  });

  navigator.mediaDevices.getUserMedia = async () => {
    const { width, height } = heads[stage.cast[0]][0];
    const canvas = Object.assign(document.createElement("canvas"), {
      width: width * stage.cast.length,
      height,
    });
    const context = canvas.getContext("2d", { willReadFrequently: true });
    const stream = canvas.captureStream();
    const [track] = stream.getTracks();
    stage.tracks.push(track);
    let yaw = 0;
    const timer = setInterval(() => {
      if (track.readyState === "ended") clearInterval(timer);
      yaw += DEGREES_A_FRAME * Math.sign((TOLD[heading.textContent] ?? yaw) - yaw);
      stage.cast.forEach((name, at) =>
        context.drawImage(heads[name][name === stage.obeys ? yaw : 0], at * width, 0),
      );
    }, 1000 / FRAMES_A_SECOND);
    return stream;
  };
};
