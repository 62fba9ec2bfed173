#include "engine/files.h"

#include <gtest/gtest.h>

#include "tests/scratch_folder.h"

namespace infoflow {
namespace {

TEST(FileLock, ExcludesOthersUntilItsOwnerIsGone) {
  const ScratchFolder folder;
  write_file(folder / "lock", "kept");
  FileLock second(folder / "lock");
  {
    FileLock first(folder / "lock");
    first.lock();
    EXPECT_FALSE(second.try_lock());
  }
  EXPECT_TRUE(second.try_lock());
  EXPECT_FALSE(FileLock(folder / "lock").try_lock());
  EXPECT_EQ(read_file(folder / "lock"), "kept");
}

// A lock on a folder would not exclude another NFS client.
TEST(FileLock, RefusesAFolder) {
  const ScratchFolder folder;
  EXPECT_THROW(FileLock(folder.path()).lock(), std::runtime_error);
}

}  // namespace
}  // namespace infoflow
