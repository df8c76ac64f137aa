/* Part of mpi.h: point-to-point communication. */

WASQ_HOST(MPI_Send, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
           MPI_Comm comm)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Ssend, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
           MPI_Comm comm)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Rsend, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
           MPI_Comm comm)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Bsend, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
           MPI_Comm comm)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Isend, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
           MPI_Comm comm, MPI_Request *request)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Issend, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
           MPI_Comm comm, MPI_Request *request)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Irsend, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
           MPI_Comm comm, MPI_Request *request)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Ibsend, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
           MPI_Comm comm, MPI_Request *request)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Send_init, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
           MPI_Comm comm, MPI_Request *request)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Ssend_init, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
           MPI_Comm comm, MPI_Request *request)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Rsend_init, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
           MPI_Comm comm, MPI_Request *request)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Bsend_init, (const void *buf, int count, MPI_Datatype type, int dest, int tag,
           MPI_Comm comm, MPI_Request *request)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Recv, (void *buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
           MPI_Status *status)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Irecv, (void *buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
           MPI_Request *request)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Recv_init, (void *buf, int count, MPI_Datatype type, int source, int tag,
           MPI_Comm comm, MPI_Request *request)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Sendrecv, (const void *sendbuf, int sendcount, MPI_Datatype sendtype, int dest,
           int sendtag, void *recvbuf, int recvcount, MPI_Datatype recvtype, int source,
           int recvtag, MPI_Comm comm, MPI_Status *status)) WASQ_DATA(1, 3) WASQ_DATA(6, 8);
WASQ_HOST(MPI_Sendrecv_replace, (void *buf, int count, MPI_Datatype type, int dest, int sendtag,
           int source, int recvtag, MPI_Comm comm, MPI_Status *status)) WASQ_DATA(1, 3);
WASQ_HOST(MPI_Buffer_attach, (void *buffer, int size));
WASQ_HOST(MPI_Buffer_detach, (void *buffer_address, int *size));

WASQ_HOST(MPI_Probe, (int source, int tag, MPI_Comm comm, MPI_Status *status));
WASQ_HOST(MPI_Iprobe, (int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status));
WASQ_HOST(MPI_Mprobe, (int source, int tag, MPI_Comm comm, MPI_Message *message,
           MPI_Status *status));
WASQ_HOST(MPI_Improbe, (int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message,
           MPI_Status *status));
WASQ_HOST(MPI_Mrecv, (void *buf, int count, MPI_Datatype type, MPI_Message *message,
           MPI_Status *status));
WASQ_HOST(MPI_Imrecv, (void *buf, int count, MPI_Datatype type, MPI_Message *message,
           MPI_Request *request));

WASQ_HOST(MPI_Start, (MPI_Request *request));
WASQ_HOST(MPI_Cancel, (MPI_Request *request));
WASQ_HOST(MPI_Request_free, (MPI_Request *request));
WASQ_HOST(MPI_Startall, (int count, MPI_Request *requests));
WASQ_HOST(MPI_Wait, (MPI_Request *request, MPI_Status *status));
WASQ_HOST(MPI_Waitall, (int count, MPI_Request *requests, MPI_Status *statuses));
WASQ_HOST(MPI_Waitany, (int count, MPI_Request *requests, int *index, MPI_Status *status));
WASQ_HOST(MPI_Waitsome, (int count, MPI_Request *requests, int *done, int *indices,
           MPI_Status *statuses));
WASQ_HOST(MPI_Testsome, (int count, MPI_Request *requests, int *done, int *indices,
           MPI_Status *statuses));
WASQ_HOST(MPI_Test, (MPI_Request *request, int *flag, MPI_Status *status));
WASQ_HOST(MPI_Testall, (int count, MPI_Request *requests, int *flag, MPI_Status *statuses));
WASQ_HOST(MPI_Testany, (int count, MPI_Request *requests, int *index, int *flag,
           MPI_Status *status));
WASQ_HOST(MPI_Request_get_status, (MPI_Request request, int *flag, MPI_Status *status));

WASQ_HOST(MPI_Get_count, (const MPI_Status *status, MPI_Datatype type, int *count));
WASQ_HOST(MPI_Get_elements, (const MPI_Status *status, MPI_Datatype type, int *count));
WASQ_HOST(MPI_Get_elements_x, (const MPI_Status *status, MPI_Datatype type, MPI_Count *count));
WASQ_HOST(MPI_Test_cancelled, (const MPI_Status *status, int *flag));
WASQ_HOST(MPI_Status_set_cancelled, (MPI_Status *status, int flag));
WASQ_HOST(MPI_Status_set_elements, (MPI_Status *status, MPI_Datatype type, int count));
WASQ_HOST(MPI_Status_set_elements_x, (MPI_Status *status, MPI_Datatype type, MPI_Count count));
