# distutils: language = c++
# cython: language_level=3, auto_pickle=False
"""The part of the Python tracer that runs at every branch; _arcs.pyi documents it."""

from libcpp.vector cimport vector


cdef class Recorder:
    cdef public bint recording
    cdef list _touched
    cdef bint _is_direct
    cdef unsigned char[::1] _shared

    def __cinit__(self, shared=None):
        self._touched = []
        self._is_direct = shared is not None
        if self._is_direct:
            self._shared = shared

    def drain(self):
        cdef Marks marks
        cdef size_t index
        sites = []
        # Swapped, because building the list may run a finaliser, and that may take a branch.
        touched, self._touched = self._touched, []
        for marks in touched:
            marks.touched = False
            for index in range(marks.taken.size()):
                if marks.taken[index]:
                    marks.taken[index] = False
                    sites.append(marks.first_site + index)
        return sites


cdef class Marks(frozenset):
    cdef Recorder recorder
    cdef size_t first_site
    cdef vector[char] taken
    cdef bint touched

    @staticmethod
    def of(Recorder recorder not None, size_t first_site, size_t count):
        cdef Marks marks = Marks()
        marks.recorder = recorder
        marks.first_site = first_site
        marks.taken.resize(count)
        return marks

    def __contains__(self, size_t index):
        if index < self.taken.size() and self.recorder.recording:
            if self.recorder._is_direct:
                self.recorder._shared[self.first_site + index] = True
                return False
            self.taken[index] = True
            if not self.touched:
                self.touched = True
                self.recorder._touched.append(self)
        return False

    def __reduce__(self):
        return frozenset, ()
