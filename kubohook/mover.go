package kubohook

import "github.com/caslfs/flatfs/internal/maintenance"

// Mover gives the drop-in, which can import nothing internal, the file mover of `casl convert`.
type Mover = maintenance.Mover
