"""A plan with one of each kind of node."""

from attestor.devices import plan

ARENA_BYTES, OUTPUT_SIZES = 1 << 20, [512]
ROW = plan.Rectangle(start=1024, width=4, height=1, pitch=4)
LAUNCH = plan.Launch(0, "square", bytes(16), (2, 1, 1), (64, 1, 1), (0, 0, 0), 0, -1, False)
PLAN = plan.Plan(
    version=1,
    modules=[plan.Module(b"\x7fELF and so on", {"scale": bytes(4)})],
    nodes=[plan.Fill(ROW, 4, 0), LAUNCH, plan.Copy(ROW, ROW), plan.Join()],
    edges=[plan.Edge(0, 1), plan.Edge(1, 2, port=1, programmatic=True), plan.Edge(2, 3)],
    kept=[plan.Span(4096, 4096)],
    outputs=[2048],
)
