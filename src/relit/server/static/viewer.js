// A face on a canvas, turned by dragging or with the arrow keys.

const VERTEX_SHADER = `#version 300 es
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
uniform vec2 turn, fit;
uniform vec4 ball;
out vec3 facing;
out vec2 place;
void main() {
  vec2 c = cos(turn), s = sin(turn);
  mat3 rotation = mat3(1, 0, 0, 0, c.y, s.y, 0, -s.y, c.y) * mat3(c.x, 0, -s.x, 0, 1, 0, s.x, 0, c.x);
  vec3 point = rotation * (position - ball.xyz) / ball.w;
  facing = rotation * normalize(normal);
  place = uv;
  gl_Position = vec4(point.xy * fit, -0.3 * point.z, 1.0 - 0.12 * point.z);
}`;
const FRAGMENT_SHADER = `#version 300 es
precision highp float;
uniform sampler2D skin;
uniform bool textured;
in vec3 facing;
in vec2 place;
out vec4 colour;
void main() {
  float lit = max(dot(normalize(facing), normalize(vec3(-0.4, 0.4, 1))), 0.0);
  vec3 outside = textured
    ? texture(skin, place).rgb * (0.72 + 0.33 * lit)
    : vec3(0.86, 0.82, 0.76) * (0.25 + 0.75 * lit);
  colour = vec4(gl_FrontFacing ? outside : vec3(0.2), 1);
}`;
const KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const RADIANS_A_KEY = 0.15;
const clamp = (value, limit) => Math.max(-limit, Math.min(limit, value));

export class Viewer {
  #mesh = null;
  #bare = false;
  #turn = [0, 0];

  constructor(canvas) {
    const gl = canvas.getContext("webgl2");
    if (!gl) throw new Error("This browser has no WebGL 2, so it cannot draw the face.");
    const program = gl.createProgram();
    const sources = [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]];
    for (const [kind, source] of sources) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    gl.linkProgram(program);
    gl.useProgram(program);
    gl.enable(gl.DEPTH_TEST);
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
    const buffers = [0, 1, 2].map(() => gl.createBuffer());
    const uniform = (name) => gl.getUniformLocation(program, name);
    Object.assign(this, { canvas, gl, buffers, uniform });
    this.#listen(canvas);
  }

  /** Show a mesh from `readGlb`, or nothing. */
  show(mesh) {
    const { gl } = this;
    [this.#mesh, this.#turn] = [mesh, [0.35, 0.05]];
    if (mesh) {
      const uv = mesh.uv ?? new Float32Array((mesh.positions.length / 3) * 2);
      [[mesh.positions, 3], [mesh.normals, 3], [uv, 2]].forEach(([values, size], location) => {
        gl.bindBuffer(gl.ARRAY_BUFFER, this.buffers[location]);
        gl.bufferData(gl.ARRAY_BUFFER, values, gl.STATIC_DRAW);
        gl.enableVertexAttribArray(location);
        gl.vertexAttribPointer(location, size, gl.FLOAT, false, 0, 0);
      });
      gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, mesh.indices, gl.STATIC_DRAW);
      const texture = mesh.texture ?? new ImageData(1, 1);
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, texture);
      const { min, max } = mesh.bounds;
      const centre = min.map((low, axis) => (low + max[axis]) / 2);
      gl.uniform4f(this.uniform("ball"), ...centre, 0.6 * (max[1] - min[1]));
    }
    this.#draw();
  }

  set bare(value) {
    this.#bare = value;
    this.#draw();
  }

  #listen(canvas) {
    let last;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      last = event;
    };
    canvas.onpointermove = (event) => {
      if (!canvas.hasPointerCapture(event.pointerId)) return;
      const radians = Math.PI / canvas.clientWidth;
      this.#rotate((event.clientX - last.clientX) * radians, (event.clientY - last.clientY) * radians);
      last = event;
    };
    canvas.onkeydown = (event) => {
      if (!KEYS[event.key]) return;
      event.preventDefault();
      this.#rotate(...KEYS[event.key].map((step) => step * RADIANS_A_KEY));
    };
    new ResizeObserver(() => this.#draw()).observe(canvas);
  }

  #rotate(yaw, pitch) {
    this.#turn = [clamp(this.#turn[0] + yaw, Math.PI / 2), clamp(this.#turn[1] + pitch, 0.9)];
    this.#draw();
  }

  #draw() {
    const { gl, canvas } = this;
    if (!canvas.clientWidth) return;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
      Math.round(side * devicePixelRatio),
    );
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    gl.viewport(0, 0, width, height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    if (!this.#mesh) return;
    const side = Math.min(width, height);
    gl.uniform2f(this.uniform("fit"), side / width, side / height);
    gl.uniform2f(this.uniform("turn"), ...this.#turn);
    gl.uniform1i(this.uniform("textured"), Boolean(this.#mesh.texture) && !this.#bare);
    gl.drawElements(gl.TRIANGLES, this.#mesh.indices.length, gl.UNSIGNED_INT, 0);
  }
}
